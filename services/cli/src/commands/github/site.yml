# Builds the feeds from the ledger as it was pushed, and deploys them to GitHub Pages.
name: site
on:
  workflow_dispatch:
  push:
    branches: ["**"]
    paths: ["flotilla-store/**"]
permissions: {}
defaults:
  run:
    shell: bash

jobs:
  site:
    if: github.ref_name == github.event.repository.default_branch
    # One at a time, and each from the newest ledger.
    concurrency: site
    runs-on: ubuntu-latest
    permissions: { contents: read, pages: write, id-token: write }
    environment: github-pages
    steps:
      - uses: actions/checkout@v5
        with: { ref: "${{ github.event.repository.default_branch }}" }
      # INSTALL
      - run: flotilla publish && rm flotilla-site/flotilla-site.json
      - uses: actions/upload-pages-artifact@v4
        with: { path: flotilla-site }
      - uses: actions/deploy-pages@v4
