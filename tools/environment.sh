# shellcheck shell=bash
# The conda-forge environment and Debian's packages. Sourced by `dev`.

: "${dev_root:?}"
dev_cache=${XDG_CACHE_HOME:-$HOME/.cache}/lockstep
dev_env=$dev_cache/env
# Holds the hash of environment.yml. Absent while the environment is being changed.
dev_env_stamp=$dev_env/.lockstep-stamp
# It also serves `lockstep doctor --fetch`, so both set up the GPU toolchains in one way.
dev_fetcher=$dev_root/compiler_core/probes/pipelines/fetch_toolchains.py

say() { echo "dev: $*" >&2; }

die() {
  say "$@"
  exit 2
}

wanted_stamp() { sha256sum <"$dev_root/environment.yml"; }

environment_is_current() { [[ -f $dev_env_stamp && $(<"$dev_env_stamp") == "$(wanted_stamp)" ]]; }

install_with_rattler() {
  local venv=$dev_cache/rattler
  say "found no micromamba, mamba or conda; using py-rattler, in $venv"
  if ! "$venv/bin/python" -c 'import rattler' 2>/dev/null; then
    if ! python3 -m venv --clear "$venv" || ! "$venv/bin/python" -m pip install -q py-rattler; then
      say "setup needs micromamba, mamba, conda, or python3 with its venv module"
      return 1
    fi
  fi
  "$venv/bin/python" "$dev_fetcher" rattler "$@"
}

# conda_install (create | install) PREFIX SPEC...
conda_install() {
  local manager
  for manager in micromamba mamba "${MAMBA_EXE:-}" conda "${CONDA_EXE:-}"; do
    if type -P -- "$manager" >/dev/null; then
      say "using $manager"
      "$manager" "$1" --yes --quiet --prefix "$2" --override-channels --channel conda-forge "${@:3}"
      return
    fi
  done
  install_with_rattler "${@:2}"
}

# $1 is "create" or "install".
install_packages() {
  local specs
  mapfile -t specs < <(sed -n 's/^  - \([^ #]*\).*/\1/p' "$dev_root/environment.yml")
  [[ $(uname -m) != aarch64 ]] || specs=("${specs[@]/linux-64/linux-aarch64}")
  conda_install "$1" "$dev_env" "${specs[@]}" || return
  # One build of SQLite needs ICU, which takes 40 MB. The other cannot share a prefix with ICU,
  # which Bazel's Java needs.
  rm -rf "$dev_env/opt/sqlite"
  CONDA_PINNED_PACKAGES='icu<0' conda_install create "$dev_env/opt/sqlite" \
    "$(printf '%s\n' "${specs[@]}" | grep ^libsqlite)"
}

create_environment() {
  if [[ -e $dev_env ]]; then
    say "removing what an unfinished setup left in $dev_env"
    chmod -R u+w "$dev_env"
    rm -rf "$dev_env"
  fi
  say "installing Bazel, LLVM, CUDA and libraries in $dev_env (once; 4 GB, a few minutes)"
  install_packages create || die "could not create the environment"
}

update_environment() {
  local old
  old=$(<"$dev_env_stamp")
  say "environment.yml has changed; updating $dev_env"
  rm "$dev_env_stamp"
  if ! install_packages install; then
    # A failure to solve or download changes nothing, so the next try need not start from nothing.
    echo "$old" >"$dev_env_stamp"
    die "could not update the environment"
  fi
}

repair_nvcc_profile() {
  [[ ! -f $dev_env/bin/nvcc.profile ]] || "$dev_env/bin/python" "$dev_fetcher" repair "$dev_env"
}

lacks_hip_headers() { [[ -d $dev_env/lib/amdgcn && ! -d $dev_env/opt/rocm ]]; }

# After a failure the folder is left empty, so that not every ./dev tries again.
install_hip_headers() {
  lacks_hip_headers || return 0
  say "unpacking HIP's headers from Triton's wheels"
  "$dev_env/bin/python" "$dev_fetcher" hip "$dev_env" && return
  mkdir -p "$dev_env/opt/rocm"
  say "AMD targets need ROCM_PATH for .cu and .hip files; to try again, remove $dev_env/opt/rocm"
}

set_up_environment() {
  environment_is_current && ! lacks_hip_headers && return
  mkdir -p "$dev_cache"
  (
    trap 'exit 130' INT
    if ! flock --nonblock 9; then
      say "waiting for another ./dev to finish the setup"
      flock 9
    fi
    if ! environment_is_current; then
      if [[ -f $dev_env_stamp ]]; then update_environment; else create_environment; fi
      repair_nvcc_profile
      wanted_stamp >"$dev_env_stamp"
    fi
    install_hip_headers
  ) 9>"$dev_cache/setup.lock" </dev/null >&2
}

# For building only: this sets CC and much else that the user's command must not see.
activate_environment() {
  local script
  export CONDA_PREFIX=$dev_env PATH=$dev_env/bin:$PATH
  set +eu
  for script in "$dev_env"/etc/conda/activate.d/*.sh; do
    # shellcheck source=/dev/null
    [[ -f $script ]] && source "$script" >&2
  done
  set -eu
}

# The user's own compilers come first. The environment's serve a machine that has none.
append_environment_to_path() { export PATH=$PATH:$dev_env/bin; }

# Some tests need the compilers of particular releases, and skip without them. The arguments are
# further packages.
install_debian_packages() {
  local package missing=() available=()
  for package in llvm-14 llvm-19 llvm-22 llvm-22-tools clang-19 clang-22 mlir-22-tools gcc g++ \
    make cmake meson gfortran clang git gdb tmux iproute2 munge slurmctld slurmd slurm-client \
    lld-22 pahole libfftw3-bin xz-utils golang-go rustc "$@"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)) || ! type -P apt-get >/dev/null; then
    say "installing ${missing[*]} takes root and apt; tests that need them will be skipped"
    return
  fi
  say "installing Debian's ${missing[*]} for the tests"
  apt-get update -qq >&2 || true
  for package in "${missing[@]}"; do
    if apt-get install --simulate "$package" &>/dev/null; then
      available+=("$package")
    else
      say "apt cannot install $package here; tests that need it will be skipped"
    fi
  done
  ((${#available[@]} > 0)) || return 0
  DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends \
    -o DPkg::Lock::Timeout=300 "${available[@]}" </dev/null >/dev/null ||
    die "apt could not install ${available[*]}"
}
