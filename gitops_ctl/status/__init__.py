"""The status of syncs, apps and objects, read from a cluster; suspending and resuming."""
