# A tag such as v1.2.0 builds that version, puts its files in a GitHub release, and offers it.
name: release
on:
  push:
    tags: ["v*"]
permissions: {}
defaults:
  run:
    shell: bash

jobs:
  build:
    strategy:
      matrix:
        include:
          # PLATFORMS
    runs-on: ${{ matrix.runner }}
    permissions: { contents: read }
    steps:
      - uses: actions/checkout@v5
        with: { persist-credentials: false }
      # Your own build, which leaves its packages in dist/. It has no key.
      - run: ci/build ${{ matrix.platform }} "${GITHUB_REF_NAME#v}"
      - uses: actions/upload-artifact@v4
        with: { name: "${{ matrix.platform }}", path: dist }

  release:
    needs: build
    runs-on: ubuntu-latest
    permissions: { contents: write, actions: write }
    env:
      BRANCH: ${{ github.event.repository.default_branch }}
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v5
      # DOWNLOAD
      # INSTALL
      - name: Stage, upload and promote
        env:
          # SECRETS
        run: |
          tag=$GITHUB_REF_NAME version=${GITHUB_REF_NAME#v} built=$RUNNER_TEMP/built upload=$RUNNER_TEMP/upload
          hosted=(--url "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/releases/download/$tag/{name}" --out "$upload")
          mkdir -p "$upload"
          gh release view "$tag" > /dev/null || gh release create "$tag" --verify-tag --generate-notes
          # A push that is refused has lost a race, so the release is made again on the newer ledger.
          for _ in 1 2 3; do
            git fetch --depth 1 origin "$BRANCH"
            git reset --hard FETCH_HEAD
            git clean -dfqx flotilla-store flotilla-site
            flotilla apply --yes
            # STAGE
            find "$upload" -type f -exec gh release upload "$tag" --clobber {} +
            # PROMOTE
            git add flotilla-store
            git diff --cached --quiet || git -c user.name=Flotilla -c user.email= commit -m "Release $version"
            git push origin "HEAD:$BRANCH" && exec gh workflow run flotilla-site.yml --ref "$BRANCH"
          done
          exit 1
