# Assay with the evaluation service. Make the service's status, "assay/<suite>", the required check rather than this
# job: the status turns green by itself when a review is done.
# It needs the variables ASSAY_SOURCE, ASSAY_URL and ASSAY_SIGNER, and the secret ASSAY_TOKEN, of a user with the role ci.
name: Assay

# No path filter: a required check that is skipped stays pending for good.
on:
  pull_request:
  merge_group:
  push:

permissions:
  contents: read
  # Only for a merge queue, whose status this workflow posts.
  statuses: write

# Windows runners would use PowerShell.
defaults:
  run:
    shell: bash

env:
  ASSAY_SUITE: my-suite
  # If the suite is a screen, name the profile that proves a release.
  ASSAY_RELEASE_PROFILE: ""
  ASSAY_URL: ${{ vars.ASSAY_URL }}
  ASSAY_SIGNER: ${{ vars.ASSAY_SIGNER }}
  SOURCE: ${{ vars.ASSAY_SOURCE }}
  COMMIT: ${{ github.event.pull_request.head.sha || github.sha }}

jobs:
  submit:
    # A skipped job counts as passed, so the job of a push has a name of its own.
    name: ${{ github.event_name == 'push' && 'submit-release' || 'submit' }}
    if: ${{ github.event_name != 'push' || github.ref_type == 'tag' || github.ref_name == github.event.repository.default_branch }}
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@d23441a48e516b6c34aea4fa41551a30e30af803 # v6.1.0
        with:
          ref: ${{ env.COMMIT }}
          persist-credentials: false
      - uses: actions/setup-python@ece7cb06caefa5fff74198d8649806c4678c61a1 # v6.3.0
        with:
          python-version: "3.12"
      - name: Install
        # pip would take a bare name from its index, where it is somebody else's package.
        run: |
          case "$SOURCE" in */*) pip install "$SOURCE" ;; *) echo "Set ASSAY_SOURCE to a git address or a path with a slash." >&2; exit 2 ;; esac
      # Add your own step here, which writes predictions.jsonl.
      - name: Submit
        env:
          ASSAY_TOKEN: ${{ secrets.ASSAY_TOKEN }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
          PROFILE: ${{ github.event_name == 'push' && env.ASSAY_RELEASE_PROFILE || '' }}
        run: >-
          assay submit "$ASSAY_SUITE" predictions.jsonl --signer "$ASSAY_SIGNER"
          --commit "$COMMIT" ${PULL_REQUEST:+--pull-request "$PULL_REQUEST"} ${PROFILE:+--profile "$PROFILE"}
      - name: Publish
        if: ${{ !cancelled() && github.event_name == 'merge_group' }}
        env:
          GITHUB_TOKEN: ${{ github.token }}
        run: assay publish assay-report --commit "$COMMIT" --merge-queue --name "$ASSAY_SUITE" --github "$GITHUB_REPOSITORY"
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        if: always()
        with:
          name: assay-report-${{ github.run_attempt }}
          path: |
            assay-report
            predictions.jsonl

  # Let your deployment need this job. After a review or a waiver, run it again by itself.
  release-check:
    needs: submit
    if: ${{ !cancelled() && github.event_name == 'push' && needs.submit.result != 'skipped' }}
    runs-on: ubuntu-latest
    timeout-minutes: 90
    steps:
      - uses: actions/setup-python@ece7cb06caefa5fff74198d8649806c4678c61a1 # v6.3.0
        with:
          python-version: "3.12"
      - name: Install
        # pip would take a bare name from its index, where it is somebody else's package.
        run: |
          case "$SOURCE" in */*) pip install "$SOURCE" ;; *) echo "Set ASSAY_SOURCE to a git address or a path with a slash." >&2; exit 2 ;; esac
      - name: Verify
        env:
          ASSAY_TOKEN: ${{ secrets.ASSAY_TOKEN }}
        run: |
          assay fetch "$ASSAY_SUITE" --commit "$COMMIT" ${ASSAY_RELEASE_PROFILE:+--profile "$ASSAY_RELEASE_PROFILE"}
          assay verify assay-report --release --commit "$COMMIT" --signer "$ASSAY_SIGNER" --max-age 7d
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        if: always()
        with:
          name: assay-release-${{ github.run_attempt }}
          path: assay-report
