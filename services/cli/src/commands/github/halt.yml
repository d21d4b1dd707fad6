# Stops offering a release. Start it from the Actions tab, or with: gh workflow run flotilla-halt.yml
name: halt
on:
  workflow_dispatch:
    inputs:
      release:
        description: COMPONENT@VERSION, or nothing for the latest promotion
permissions: {}
defaults:
  run:
    shell: bash

jobs:
  halt:
    runs-on: ubuntu-latest
    permissions: { contents: write, actions: write }
    env:
      BRANCH: ${{ github.event.repository.default_branch }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
      # INSTALL
      - name: Halt
        env:
          # SECRETS FOR A HALT
          RELEASE: ${{ inputs.release }}
        run: |
          for _ in 1 2 3; do
            git fetch --depth 1 origin "$BRANCH"
            git reset --hard FETCH_HEAD
            git clean -dfqx flotilla-store flotilla-site
            # A halt that is recorded is pushed, even if it could not be signed for flotilla-install.
            flotilla halt stable ${RELEASE:+"$RELEASE"} && status=0 || status=$?
            git add flotilla-store
            git diff --cached --quiet || git -c user.name=Flotilla -c user.email= commit -m "Halt ${RELEASE:-the latest release}"
            git push origin "HEAD:$BRANCH" || continue
            gh workflow run flotilla-site.yml --ref "$BRANCH"
            exit "$status"
          done
          exit 1
