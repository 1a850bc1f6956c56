# Assay without a service. Make the status "assay/gate" a required check.
# Guard the suite and this file with CODEOWNERS: here a pull request can edit its own gate.
name: Assay

# No path filter: a required check that is skipped stays pending for good.
on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read
  statuses: write
  pull-requests: write

# Windows runners would use PowerShell.
defaults:
  run:
    shell: bash

env:
  # What pip installs Assay from: a wheel, a folder or a git address. If empty, the repository variable of this name.
  ASSAY_SOURCE: ""
  ASSAY_SUITE: "."
  COMMIT: ${{ github.event.pull_request.head.sha || github.sha }}

jobs:
  assay:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ env.COMMIT }}
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install
        env:
          SOURCE: ${{ env.ASSAY_SOURCE || vars.ASSAY_SOURCE }}
        run: pip install "${SOURCE:?Set ASSAY_SOURCE to what pip should install Assay from}"
      # Give this step your judges' keys, from secrets.
      - name: Run
        run: assay run "$ASSAY_SUITE" --commit "$COMMIT" --out assay-report
      - name: Publish
        # A fork's token cannot write. Its job still fails on anything but PASS.
        if: ${{ !cancelled() && (!github.event.pull_request || github.event.pull_request.head.repo.full_name == github.repository) }}
        env:
          GITHUB_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
        run: >-
          assay publish assay-report --commit "$COMMIT" ${PULL_REQUEST:+--pull-request "$PULL_REQUEST"}
          --github "$GITHUB_REPOSITORY"
          --link "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID"
      - name: Summary
        if: ${{ !cancelled() && hashFiles('assay-report/summary.md') }}
        run: cat assay-report/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: assay-report-${{ github.run_attempt }}
          path: assay-report
