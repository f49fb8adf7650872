# Add to .gitlab-ci.yml. The image needs lockstep, git and your compilers on PATH.
# To get a comment and a status too, set the masked variable LOCKSTEP_FORGE_TOKEN.
lockstep:
  image: $LOCKSTEP_IMAGE
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  interruptible: true
  script:
    - lockstep ci

# Answers for a job that was killed, or whose runner was lost.
lockstep-close:
  image: $LOCKSTEP_IMAGE
  stage: .post
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      when: on_failure
  script:
    - lockstep ci close
