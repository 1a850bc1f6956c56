name: Assay
description: Gate a change to an LLM product. Fails on anything but PASS, and keeps the evidence either way.

inputs:
  suite:
    description: The suite's file or folder; with a service, its name there.
    default: "."
  source:
    description: What pip installs Assay from. By default, the commit of this action.
    default: ""
  profile:
    description: One of the suite's profiles.
    default: ""
  predictions:
    description: The candidate's predictions.
    default: ""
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
      run: pip install "$SOURCE"
    - name: Run
      if: ${{ !inputs.service-url }}
      shell: bash
      env:
        SUITE: ${{ inputs.suite }}
        PROFILE: ${{ inputs.profile }}
        PREDICTIONS: ${{ inputs.predictions }}
        COMMIT: ${{ github.event.pull_request.head.sha || github.sha }}
      run: >-
        assay run "$SUITE" --commit "$COMMIT" --out assay-report
        ${PROFILE:+--profile "$PROFILE"} ${PREDICTIONS:+--candidate "$PREDICTIONS"}
    - name: Publish
      # A fork's token cannot write. Its job still fails on anything but PASS.
      if: ${{ !cancelled() && !inputs.service-url && inputs.github-token && (!github.event.pull_request || github.event.pull_request.head.repo.full_name == github.repository) }}
      shell: bash
      env:
        GITHUB_TOKEN: ${{ inputs.github-token }}
        NAME: ${{ inputs.name }}
        PROFILE: ${{ inputs.profile }}
        COMMIT: ${{ github.event.pull_request.head.sha || github.sha }}
        PULL_REQUEST: ${{ github.event.pull_request.number }}
      run: >-
        assay publish assay-report --commit "$COMMIT" --name "$NAME"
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
      uses: actions/upload-artifact@v6
      with:
        name: assay-${{ inputs.name }}-${{ inputs.profile || 'whole' }}-${{ github.run_attempt }}
        path: assay-report
