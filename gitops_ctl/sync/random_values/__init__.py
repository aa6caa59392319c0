"""Keeping the passwords and certificates that charts generate."""
