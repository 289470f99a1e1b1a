name: check

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      # The runner's image has Chromium, Firefox, geckodriver, nginx and conda.
      - name: Install SeaweedFS
        run: |
          "$CONDA/bin/conda" create --quiet --yes --prefix "$RUNNER_TEMP/servers" --override-channels --channel conda-forge seaweedfs
          mkdir "$RUNNER_TEMP/bin" && ln -s "$RUNNER_TEMP/servers/bin/weed" "$RUNNER_TEMP/bin/"
          echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"
      - run: make lint docs
      - run: make test
