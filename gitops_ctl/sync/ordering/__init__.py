"""Applying documents in the order of their dependencies, waves and hooks."""
