"""Kustomizations and Helm charts, built by the real programs from a copy of the files that they may read."""
