"""Test an altered skill against its control."""
