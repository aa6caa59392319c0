"""Offline checks of manifests."""
