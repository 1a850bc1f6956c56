name: Assay
description: Gate a change to an LLM product. Fails unless the verdict is PASS or an accepted REVIEW, and keeps the evidence either way.

inputs:
  suite:
    description: The suite's file or folder; with a service, its name there.
    default: "."
  source:
    description: A git address or a path that pip installs Assay from. By default, the commit of this action.
    default: ""
  profile:
    description: One of the suite's profiles.
    default: ""
  predictions:
    description: The candidate's predictions.
    default: ""
  accept-screen:
    description: Set to true to let a screen pass outside pull requests and merge queues.
    default: "false"
  service-url:
    description: The evaluation service. Without it, the suite runs in this job.
    default: ""
  service-token:
    description: The token of a user with the role ci.
    default: ""
  signer:
    description: The service's public key.
    default: ""
  name:
    description: Names the evidence and, without a service, the status, as assay/NAME.
    default: gate
  github-token:
    description: Posts the status and the comment, without a service. Empty posts nothing.
    default: ${{ github.token }}

runs:
  using: composite
  steps:
    - name: Install
      shell: bash
      env:
        SOURCE: ${{ inputs.source || github.action_path }}
      # pip would take a bare name from its index, where it is somebody else's package.
      run: |
        case "$SOURCE" in *[/\\]*) pip install "$SOURCE" ;; *) echo "Set source to a git address or a path with a slash." >&2; exit 2 ;; esac
    - name: Restore the store
      id: store
      if: ${{ !inputs.service-url }}
      uses: actions/cache/restore@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/assay-store-${{ inputs.name }}
        key: assay-store-${{ inputs.name }}-${{ inputs.profile || 'whole' }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: |
          assay-store-${{ inputs.name }}-${{ inputs.profile || 'whole' }}-
          assay-store-${{ inputs.name }}-
    - name: Run
      if: ${{ !inputs.service-url }}
      shell: bash
      env:
        SUITE: ${{ inputs.suite }}
        PROFILE: ${{ inputs.profile }}
        PREDICTIONS: ${{ inputs.predictions }}
        COMMIT: ${{ github.event.pull_request.head.sha || github.sha }}
        STORE: ${{ runner.temp }}/assay-store-${{ inputs.name }}/store.db
      run: >-
        ASSAY_STORE="${ASSAY_STORE:-$STORE}" assay run "$SUITE" --commit "$COMMIT" --out assay-report
        ${PROFILE:+--profile "$PROFILE"} ${PREDICTIONS:+--candidate "$PREDICTIONS"}
        || case $? in 3) ;; *) exit ;; esac
    - name: Save the store
      if: ${{ always() && steps.store.outputs.cache-primary-key }}
      uses: actions/cache/save@27d5ce7f107fe9357f9df03efb73ab90386fccae # v5.0.5
      with:
        path: ${{ runner.temp }}/assay-store-${{ inputs.name }}
        key: ${{ steps.store.outputs.cache-primary-key }}
    - name: Check
      # This passes a REVIEW (exit code 3 above) only if a person has accepted it.
      if: ${{ !inputs.service-url }}
      shell: bash
      env:
        PROFILE: ${{ inputs.profile }}
        COMMIT: ${{ github.event.pull_request.head.sha || github.sha }}
        SCREEN: ${{ inputs.accept-screen == 'true' || github.event.pull_request.number || github.event.merge_group.head_sha }}
      run: assay verify assay-report --release --commit "$COMMIT" ${PROFILE:+--tier "$PROFILE"} ${SCREEN:+--accept-screen}
    - name: Publish
      # A fork's token cannot write. Its job still fails whenever the status would not be green.
      if: ${{ !cancelled() && !inputs.service-url && inputs.github-token && (!github.event.pull_request || github.event.pull_request.head.repo.full_name == github.repository) }}
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.github-token }}
        NAME: ${{ inputs.name }}
        PROFILE: ${{ inputs.profile }}
        COMMIT: ${{ github.event.pull_request.head.sha || github.sha }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
        SCREEN: ${{ inputs.accept-screen == 'true' || '' }}
        MERGE_QUEUE: ${{ github.event.merge_group.head_sha }}
      run: >-
        assay publish assay-report --commit "$COMMIT" --name "$NAME" ${MERGE_QUEUE:+--merge-queue} ${SCREEN:+--accept-screen}
        ${PROFILE:+--tier "$PROFILE"} ${PULL_REQUEST:+--pull-request "$PULL_REQUEST"}
        --github "$GITHUB_REPOSITORY"
        --link "$GITHUB_SERVER_URL/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID"
    - name: Submit
      if: ${{ inputs.service-url }}
      shell: bash
      env:
        ASSAY_URL: ${{ inputs.service-url }}
        ASSAY_TOKEN: ${{ inputs.service-token }}
        SIGNER: ${{ inputs.signer }}
        SUITE: ${{ inputs.suite }}
        PROFILE: ${{ inputs.profile }}
        PREDICTIONS: ${{ inputs.predictions }}
        COMMIT: ${{ github.event.pull_request.head.sha || github.sha }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
      run: >-
        assay submit "$SUITE" ${PREDICTIONS:+"$PREDICTIONS"} --commit "$COMMIT" ${SIGNER:+--signer "$SIGNER"}
        ${PROFILE:+--profile "$PROFILE"} ${PULL_REQUEST:+--pull-request "$PULL_REQUEST"}
    - name: Summary
      if: ${{ !cancelled() && hashFiles('assay-report/summary.md') }}
      shell: bash
      run: cat assay-report/summary.md >> "$GITHUB_STEP_SUMMARY"
    - name: Keep the evidence
      if: always()
      uses: actions/upload-artifact@b7c566a772e6b6bfb58ed0dc250532a479d7789f # v6.0.0
      with:
        name: assay-${{ inputs.name }}-${{ inputs.profile || 'whole' }}-${{ github.run_attempt }}
        path: assay-report
