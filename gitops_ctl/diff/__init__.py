"""Comparing two states, and picking out what a reviewer must not miss."""
