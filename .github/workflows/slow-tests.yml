# Every test, the slow ones included. They take too long for each pull request.
name: Slow tests

on:
  schedule:
    - cron: "41 2 * * 6"
  workflow_dispatch:

permissions: {}

concurrency:
  group: slow-tests
  cancel-in-progress: false

jobs:
  tests:
    name: All tests
    runs-on: ubuntu-24.04
    timeout-minutes: 300
    permissions:
      contents: read
    env:
      GPU_IMAGES_YES: "1"
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: make ci-runner
      - run: make emulation
      - run: make image
      - run: make test-all
