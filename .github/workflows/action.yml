name: action
on: [push, pull_request]
permissions:
  contents: read
jobs:
  try:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: echo KEY=made-up >.env
      - uses: ./
        with:
          flags: --stage
          run: test ! -e .env && rm README.md
      - run: test -e README.md
