      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the diff needs the merge base
          persist-credentials: false
      - uses: %repository/.github/actions/check@%ref
        with:
          directory: %directory
