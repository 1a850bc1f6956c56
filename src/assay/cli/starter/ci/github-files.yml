# Assay without a service. Make the status "assay/gate" a required check.
# Guard the suite and this file with CODEOWNERS: here a pull request can edit its own gate.
name: Assay

# No path filter: a required check that is skipped stays pending for good.
on:
  pull_request:
  merge_group:
  push:

permissions:
  contents: read
  statuses: write
  pull-requests: write

# Jobs on one branch take turns, so that each starts from the store that the last one saved.
concurrency: assay-${{ github.ref }}

# Windows runners would use PowerShell.
defaults:
  run:
    shell: bash

env:
  ASSAY_SUITE: "."
  # The default branch and tags run this profile, or the whole suite if it is empty, and must pass the release check.
  ASSAY_RELEASE_PROFILE: ""
  COMMIT: ${{ github.event.pull_request.head.sha || github.sha }}

jobs:
  assay:
    # A skipped job counts as passed, so the job of a push has a name of its own.
    name: ${{ github.event_name == 'push' && 'release' || 'assay' }}
    if: ${{ github.event_name != 'push' || github.ref_type == 'tag' || github.ref_name == github.event.repository.default_branch }}
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@d23441a48e516b6c34aea4fa41551a30e30af803 # v6.1.0
        with:
          ref: ${{ env.COMMIT }}
          persist-credentials: false
      - uses: actions/setup-python@ece7cb06caefa5fff74198d8649806c4678c61a1 # v6.3.0
        with:
          python-version: "3.12"
      - name: Install
        run: pip install -r .github/assay/requirements.txt
      # The store holds the judges' replies, so a new push pays only for new answers, and a re-run asks nothing again.
      - name: Restore the store
        id: store
        uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ env.ASSAY_SUITE }}/.assay
          key: assay-store-${{ env.COMMIT }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: assay-store-
      - name: Run
        # Each key that your judges and your target read needs a line here, and a repository secret.
        env:
          PROFILE: ${{ github.event_name == 'push' && env.ASSAY_RELEASE_PROFILE || '' }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
        # A REVIEW (exit code 3) is left to the step Check, which passes it only if a person has accepted it.
        run: >-
          assay run "$ASSAY_SUITE" --commit "$COMMIT" --out assay-report ${PROFILE:+--profile "$PROFILE"}
          || case $? in 3) ;; *) exit ;; esac
      - name: Save the store
        if: ${{ always() && steps.store.outputs.cache-primary-key }}
        uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
        with:
          path: ${{ env.ASSAY_SUITE }}/.assay
          key: ${{ steps.store.outputs.cache-primary-key }}
      - name: Check
        env:
          PROFILE: ${{ github.event_name == 'push' && env.ASSAY_RELEASE_PROFILE || '' }}
          BEFORE_MERGE: ${{ github.event.pull_request.number || github.event.merge_group.head_sha }}
        run: >-
          assay verify assay-report --release --commit "$COMMIT"
          ${PROFILE:+--tier "$PROFILE"} ${BEFORE_MERGE:+--accept-screen}
      - name: Publish
        # A fork's token cannot write. Its job still fails whenever the status would not be green.
        if: ${{ !cancelled() && (!github.event.pull_request || github.event.pull_request.head.repo.full_name == github.repository) }}
        env:
          GITHUB_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
          MERGE_QUEUE: ${{ github.event.merge_group.head_sha }}
          PROFILE: ${{ github.event_name == 'push' && env.ASSAY_RELEASE_PROFILE || '' }}
        run: >-
          assay publish assay-report --commit "$COMMIT" ${PULL_REQUEST:+--pull-request "$PULL_REQUEST"}
          ${MERGE_QUEUE:+--merge-queue} ${PROFILE:+--tier "$PROFILE"} --github "$GITHUB_REPOSITORY"
          --link "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID"
      - name: Summary
        if: ${{ !cancelled() && hashFiles('assay-report/summary.md') }}
        run: cat assay-report/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
        if: always()
        with:
          name: assay-report-${{ github.run_attempt }}
          path: assay-report
