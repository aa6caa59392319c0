name: gitops

on:
  pull_request:
  merge_group:

permissions:
  contents: read
  pull-requests: write # GitHub makes this read-only for a fork, which then gets the job summary alone

concurrency:
  group: gitops-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
