"""The object tree and its health, as seen from outside a sync; suspending and resuming."""
