"""Frozen, typed values that pass between the other layers."""
