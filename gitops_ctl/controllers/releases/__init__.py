"""The controllers of Releases, Targets, ReleaseBindings and Profiles."""
