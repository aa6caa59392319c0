"""Bumping an image, promoting a Release, and listing versions, in the working tree."""
