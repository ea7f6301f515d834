name: Oracle

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  live:
    runs-on: ubuntu-latest
    timeout-minutes: 75
    env:
      DB_DSN: 127.0.0.1:1521/FREEPDB1
      DB_ROOT_DSN: 127.0.0.1:1521/FREE
      DB_USER: SLEUTH_TEST
      DB_READER_USER: SLEUTH_TEST_READER
      SLEUTH_TEST_ORACLE_DSN: 127.0.0.1:1521/FREEPDB1
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"

      - name: Make room for the Oracle image
        run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet

      - name: Generate this job's secrets
        run: |
          for name in DB_PASSWORD DB_READER_PASSWORD DB_ADMIN_PASSWORD SLEUTH_API_KEY \
              SLEUTH_ADMIN_KEY SLEUTH_JWT_SECRET SEARXNG_SECRET WEBUI_SECRET_KEY; do
            value="Sl1$(openssl rand -hex 13)"
            [[ $name == DB_* ]] || value=$(openssl rand -hex 32)
            echo "::add-mask::$value"
            echo "$name=$value" >>"$GITHUB_ENV"
          done

      - name: Start Oracle Free as the stack does
        run: docker compose up --wait oracle

      - run: python -m pip install --editable '.[dev]'

      - name: Set up, twice
        run: |
          sleuth db setup
          sleuth db setup

      - name: Contract suite
        run: |
          SLEUTH_TEST_ORACLE_PASSWORD=$DB_PASSWORD \
          SLEUTH_TEST_ORACLE_READER_PASSWORD=$DB_READER_PASSWORD \
            python -m pytest tests/contract tests/oracle -k oracle_live

      - run: python verify.py

      - name: The image serves from that database
        run: docker compose up --build --wait sleuth

      - if: failure()
        run: docker compose logs --tail 200
