- name: Install Flotilla
  env:
    URL: ${{ vars.FLOTILLA_BINARY_URL }}
    SHA256: ${{ vars.FLOTILLA_BINARY_SHA256 }}
  run: |
    curl -fsSL --create-dirs -o "$RUNNER_TEMP/bin/flotilla" "$URL"
    echo "$SHA256  $RUNNER_TEMP/bin/flotilla" | sha256sum --check
    chmod +x "$RUNNER_TEMP/bin/flotilla"
    echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"
