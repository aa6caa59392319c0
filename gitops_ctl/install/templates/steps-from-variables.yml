      # GitHub gives a fork's pull request no variables. To check those too, delete this file and run
      # `gitops-ctl init --action OWNER/REPO@REF`.
      - name: Say where gitops-ctl comes from
        if: ${{ !vars.GITOPS_CTL_REPOSITORY || !vars.GITOPS_CTL_REF }}
        run: |
          echo "::error::Set the repository variables GITOPS_CTL_REPOSITORY (the OWNER/REPO that holds gitops-ctl) and GITOPS_CTL_REF (a tag or commit of it). Pull requests from forks get no variables: see the comment in this workflow."
          exit 1
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0 # the diff needs the merge base
          persist-credentials: false
      - name: Clear the action's folder of anything that the pull request put there
        run: rm -rf .gitops-ctl-action
      - uses: actions/checkout@v5
        with:
          repository: ${{ vars.GITOPS_CTL_REPOSITORY }}
          ref: ${{ vars.GITOPS_CTL_REF }}
          path: .gitops-ctl-action
          persist-credentials: false
      - uses: ./.gitops-ctl-action/.github/actions/check
        with:
          directory: %directory
