"""The settings in gitops.yaml."""
