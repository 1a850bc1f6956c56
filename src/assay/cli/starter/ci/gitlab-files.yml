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
    ASSAY_SUITE: "."
    # The default branch and tags run this profile, or the whole suite if it is empty, and must pass the release check.
    ASSAY_RELEASE_PROFILE: ""
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
    - if: $CI_COMMIT_TAG
  # Jobs on one branch take turns, so that each starts from the store that the last one saved.
  resource_group: assay-$CI_COMMIT_REF_SLUG
  # The store holds the judges' replies, so a new push pays only for new answers, and a re-run asks nothing again.
  cache:
    key: assay-store-$CI_COMMIT_REF_SLUG
    fallback_keys: [assay-store-$CI_DEFAULT_BRANCH]
    paths: [$ASSAY_SUITE/.assay]
    when: always
  before_script:
    - pip install -r .gitlab/assay/requirements.txt
  script:
    - if [ -n "$CI_MERGE_REQUEST_IID" ]; then profile=""; else profile=$ASSAY_RELEASE_PROFILE; fi
    - >-
      assay run "$ASSAY_SUITE" --commit "$CI_COMMIT_SHA" --out assay-report ${profile:+--profile "$profile"}
      && code=0 || code=$?
    # The check passes a REVIEW only if a person has accepted it, and a screen only on a merge request.
    - >-
      if assay verify assay-report --release --commit "$CI_COMMIT_SHA" ${profile:+--tier "$profile"}
      ${CI_MERGE_REQUEST_IID:+--accept-screen}; then code=0; elif [ $code = 0 ]; then code=1; fi
    - if [ -z "$GITLAB_TOKEN" ]; then exit $code; fi
    - >-
      assay publish assay-report --commit "$CI_COMMIT_SHA" ${profile:+--tier "$profile"}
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
