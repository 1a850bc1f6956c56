# Assay with the evaluation service. Make the service's status, "assay/<suite>", the required check rather than this
# job: the status turns green by itself when a review is done.
# It needs the variables ASSAY_SOURCE, ASSAY_URL and ASSAY_SIGNER, and the secret ASSAY_TOKEN, of a user with the role ci.
name: Assay

# No path filter: a required check that is skipped stays pending for good.
on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

# Windows runners would use PowerShell.
defaults:
  run:
    shell: bash

env:
  ASSAY_SUITE: my-suite
  ASSAY_URL: ${{ vars.ASSAY_URL }}
  ASSAY_SIGNER: ${{ vars.ASSAY_SIGNER }}
  SOURCE: ${{ vars.ASSAY_SOURCE }}
  COMMIT: ${{ github.event.pull_request.head.sha || github.sha }}

jobs:
  submit:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          ref: ${{ env.COMMIT }}
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install
        run: pip install "${SOURCE:?Set ASSAY_SOURCE to what pip should install Assay from}"
      # Add your own step here, which writes predictions.jsonl.
      - name: Submit
        env:
          ASSAY_TOKEN: ${{ secrets.ASSAY_TOKEN }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
        run: >-
          assay submit "$ASSAY_SUITE" predictions.jsonl --signer "$ASSAY_SIGNER"
          --commit "$COMMIT" ${PULL_REQUEST:+--pull-request "$PULL_REQUEST"}
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: assay-report-${{ github.run_attempt }}
          path: |
            assay-report
            predictions.jsonl

  # Let your deployment need this job. After a review or a waiver, run it again by itself.
  release-check:
    needs: submit
    if: ${{ !cancelled() && github.event_name == 'push' }}
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - name: Install
        run: pip install "${SOURCE:?Set ASSAY_SOURCE to what pip should install Assay from}"
      - name: Verify
        env:
          ASSAY_TOKEN: ${{ secrets.ASSAY_TOKEN }}
        run: |
          assay fetch "$ASSAY_SUITE" --commit "$COMMIT"
          assay verify assay-report --release --commit "$COMMIT" --signer "$ASSAY_SIGNER" --max-age 7d
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: assay-release-${{ github.run_attempt }}
          path: assay-report
