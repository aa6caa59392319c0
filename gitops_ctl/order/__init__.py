"""What has to be ready before what: one graph, whatever declared its edges. Pure."""
