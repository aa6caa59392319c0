"""Reasons not to delete an object: one module each."""
