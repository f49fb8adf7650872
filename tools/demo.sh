#!/usr/bin/env bash
# Finds nvcc's best-known source of nondeterminism, then checks the fixed command.
set -euo pipefail
cd "$(dirname "$0")/.."

# $1 is the exit code to expect, and the rest the command to check.
show() {
  local expected=$1 status=0
  shift
  echo "\$ ./dev lockstep check -- $*"
  ./dev lockstep check -- "$@" || status=$?
  if ((status != expected)); then
    echo "dev: the demo expected exit code $expected, and got $status" >&2
    exit 1
  fi
}

show 1 nvcc -c examples/saxpy.cu -o saxpy.o
echo
show 0 nvcc -objtemp -c examples/saxpy.cu -o saxpy.o
