"""When a sync prunes, and what the deletion policy learns from the live cluster."""
