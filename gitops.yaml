# This project is also a repo that gitops-ctl can sync: the demo applies these specs.
name: example
specs:
  - specs/* # each folder is an app, with its own status and errors
