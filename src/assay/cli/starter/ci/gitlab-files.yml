# Assay without a service. Turn on "Pipelines must succeed". Never put exit code 3 (REVIEW) under allow_failure.
# Guard the suite and this file with CODEOWNERS: here a merge request can edit its own gate.
# Make your judges' keys masked variables, but not protected ones, which a merge request's pipeline does not get.
# With such a GITLAB_TOKEN (scope api), the verdict is also posted as a status and one comment.

# Without these rules your other jobs run in a second pipeline, whose success can let the merge through.
workflow:
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
    - if: $CI_COMMIT_BRANCH && $CI_OPEN_MERGE_REQUESTS && $CI_PIPELINE_SOURCE == "push"
      when: never
    - when: always

assay:
  image: python:3.12
  timeout: 1h
  variables:
    # What pip installs Assay from: a wheel, a folder or a git address. A project variable of this name wins.
    ASSAY_SOURCE: ""
    ASSAY_SUITE: "."
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  before_script:
    - pip install "${ASSAY_SOURCE:?Set ASSAY_SOURCE to what pip should install Assay from}"
  script:
    - assay run "$ASSAY_SUITE" --commit "$CI_COMMIT_SHA" --out assay-report && code=0 || code=$?
    - if [ -z "$GITLAB_TOKEN" ]; then exit $code; fi
    - >-
      assay publish assay-report --commit "$CI_COMMIT_SHA"
      ${CI_MERGE_REQUEST_IID:+--pull-request "$CI_MERGE_REQUEST_IID"}
      --gitlab "${CI_MERGE_REQUEST_PROJECT_ID:-$CI_PROJECT_ID}" --link "$CI_JOB_URL" || exit $code
    # A REVIEW's pending status now holds the merge. A failed job would keep the pipeline red after the review.
    - if [ $code = 3 ] && [ -n "$CI_MERGE_REQUEST_IID" ]; then exit 0; else exit $code; fi
  artifacts:
    when: always
    access: developer
    paths: [assay-report]
    reports:
      junit: assay-report/junit.xml
