"""The long-running sync: polling Git, HTTP endpoints and metrics."""
