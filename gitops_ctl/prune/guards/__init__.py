"""The guards: each reads from the cluster what one kind of deletion would take with it."""
