"""What a sync does for a spec that is being deleted."""
