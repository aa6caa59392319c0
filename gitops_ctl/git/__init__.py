"""A repo's files: from a working tree, a commit or a remote."""
