# Copy to .github/workflows/lockstep.yml. The runner needs lockstep, git and your compilers on PATH.
name: Lockstep
on:
  issue_comment:
    types: [created]
permissions:
  checks: write
  contents: read
  issues: write
  pull-requests: write
jobs:
  lockstep:
    if: github.event.issue.pull_request
    runs-on: self-hosted
    timeout-minutes: 120
    steps:
      # There is no checkout: Lockstep decides whether the comment counts, then fetches the commit.
      - run: exec lockstep ci
        env:
          GITHUB_TOKEN: ${{ github.token }}
  # Answers for a job that was killed, or whose runner was lost.
  close:
    needs: lockstep
    if: always() && contains(fromJSON('["failure", "cancelled"]'), needs.lockstep.result)
    runs-on: self-hosted
    steps:
      - run: lockstep ci close
        env:
          GITHUB_TOKEN: ${{ github.token }}
