# Assay with the evaluation service. Turn on "Pipelines must succeed".
# It needs the variables ASSAY_SOURCE, ASSAY_URL, ASSAY_SIGNER and, masked, ASSAY_TOKEN, of a user with the role ci.
# Make none of them protected: a merge request's pipeline does not get those.
# Add a job of your own in the stage build, which keeps predictions.jsonl as an artifact.

# Without these rules that job is left out of a merge request's pipeline, and GitLab then does not start the gate.
workflow:
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
    - if: $CI_COMMIT_BRANCH && $CI_OPEN_MERGE_REQUESTS && $CI_PIPELINE_SOURCE == "push"
      when: never
    - when: always

.assay:
  image: python:3.12
  timeout: 90m
  variables:
    ASSAY_SUITE: my-suite
    # If the suite is a screen, name the profile that proves a release.
    ASSAY_RELEASE_PROFILE: ""
  before_script:
    # pip would take a bare name from its index, where it is somebody else's package.
    - |
      case "$ASSAY_SOURCE" in */*) pip install "$ASSAY_SOURCE" ;; *) echo "Set ASSAY_SOURCE to a git address or a path with a slash." >&2; exit 2 ;; esac
  artifacts:
    when: always
    access: developer
    paths: [assay-report, predictions.jsonl]
    reports:
      junit: assay-report/junit.xml

# The service's status joins this pipeline and holds it until a review is done, so the job may end once that is posted.
# It is in the last stage, so that no other job can go ahead on a REVIEW.
assay:
  extends: .assay
  stage: .post
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - >-
      assay submit "$ASSAY_SUITE" predictions.jsonl --signer "$ASSAY_SIGNER"
      --commit "$CI_COMMIT_SHA" --pull-request "$CI_MERGE_REQUEST_IID" --leave-to-status

# Let your deployment need this job. After a review or a waiver, retry it: the same predictions get the same job.
assay-release-check:
  extends: .assay
  stage: test
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    # A REVIEW or a BLOCK may be waived, which the next two commands decide. Anything else ends the job here.
    - >-
      assay submit "$ASSAY_SUITE" predictions.jsonl --commit "$CI_COMMIT_SHA"
      ${ASSAY_RELEASE_PROFILE:+--profile "$ASSAY_RELEASE_PROFILE"} || case $? in 1 | 3) ;; *) exit 4 ;; esac
    - assay fetch "$ASSAY_SUITE" --commit "$CI_COMMIT_SHA" ${ASSAY_RELEASE_PROFILE:+--profile "$ASSAY_RELEASE_PROFILE"}
    - assay verify assay-report --release --commit "$CI_COMMIT_SHA" --signer "$ASSAY_SIGNER" --max-age 7d
