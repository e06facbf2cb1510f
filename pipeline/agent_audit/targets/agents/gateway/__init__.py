"""The one way out of a trial: to one model, with the key added and every request paid for."""
