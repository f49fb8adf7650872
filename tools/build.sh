# shellcheck shell=bash
# Builds the program. Sourced by `dev`.

: "${dev_root:?}" "${dev_program:?}" "${dev_env_stamp:?}"

# Asking Bazel takes a second, or several if its server has to start, so file times are tried first.
# A folder's time changes when a file in it is removed.
dist_is_current() {
  local stamp=$dev_root/bazel-bin/dist.stamp
  [[ -x $dev_program && -f $stamp && ! $dev_env_stamp -nt $stamp ]] || return 1
  [[ ! $dev_root/.git/logs/HEAD -nt $stamp ]] || return 1
  [[ -z $(cd "$dev_root" && find . -mindepth 1 \
    \( -name '.?*' -type d -o -path './bazel-*' -o -path ./packages -o -path ./docs -o -path ./tests \) -prune \
    -o -cnewer "$stamp" -print -quit) ]]
}

build_dist() {
  dist_is_current && return
  (
    # Made before the build, so that an edit during the build counts as newer.
    dev_started=$(mktemp)
    trap 'rm -f "$dev_started"' EXIT
    cd "$dev_root" || exit
    if [[ -x $dev_program ]]; then
      say "building what has changed"
    else
      say "building Lockstep (once; several minutes)"
    fi
    activate_environment
    bazel build --ui_event_filters=-info --show_progress --show_progress_rate_limit=30 \
      --curses=no //:dist || die "the build failed"
    touch -r "$dev_started" bazel-bin/dist.stamp
  ) </dev/null >&2
}
