"""Starting a repo, and installing and removing its daemon."""
