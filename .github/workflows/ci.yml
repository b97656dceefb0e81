name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    strategy:
      matrix:
        node: [20, 24]
    env:
      COMPOSE_FILE: docker-compose.yml:.github/compose.ci.yml
      TEST_EVENTSTORE_URL: esdb://127.0.0.1:2113?tls=false
      TEST_EVENTSTORE_RESTART: docker compose restart eventstore && docker compose up --detach --wait eventstore
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      - run: docker compose up --detach --wait eventstore
      - run: bash .ci/run

  compose:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v4
      - run: docker compose up --build --detach --wait
      - run: docker compose exec -T perdure perdure tasks
