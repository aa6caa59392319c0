"""A commit's way into the cluster, app by app."""
