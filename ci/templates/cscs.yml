# A pipeline of CSCS's CI, which `cscs-ci run NAME` starts. Each image needs lockstep, git and your
# compilers on PATH. Set the pipeline's variable LOCKSTEP_FORGE_TOKEN to a GitHub token.
include:
  - remote: https://gitlab.com/cscs-ci/recipes/-/raw/master/templates/v2/.ci-ext.yml

stages: [check, answer]

variables:
  GIT_STRATEGY: fetch
  SLURM_JOB_NUM_NODES: "1"
  SLURM_NTASKS: "1"
  SLURM_TIMELIMIT: "60"

# Neither target needs its GPU.
check:
  extends: .container-runner-daint-gh200
  stage: check
  parallel:
    matrix:
      - { TARGET: sm_90, IMAGE: $CUDA_IMAGE }
      - { TARGET: gfx942, IMAGE: $ROCM_IMAGE }
  image: $IMAGE
  script:
    - lockstep ci --target "$TARGET" --export lockstep-checks
  artifacts:
    when: always
    paths: [lockstep-checks]

answer:
  extends: .container-runner-daint-gh200
  stage: answer
  when: always
  image: $CUDA_IMAGE
  script:
    - mkdir -p lockstep-checks
    - lockstep ci --target sm_90 --target gfx942 --from lockstep-checks
