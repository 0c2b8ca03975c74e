# shellcheck shell=bash
# Packages from conda-forge. Sourced.

# conda_environment NAME PACKAGE...: installs the packages, once, into IMGBUILD_RIG_CACHE, and prints their prefix.
# Its files are hard links into micromamba's own cache, so they must never be edited.
conda_environment() (
  set -e
  # Named after its content, so that a new pin never changes the programs of a run that is under way.
  prefix=$CACHE/conda-$1-$(echo "${*:2}" | cksum | cut -d ' ' -f 1)
  mkdir -p "$CACHE"
  exec 9>"$prefix.lock"
  if has flock; then flock 9; fi
  if [[ ! -e $prefix/complete ]]; then
    has micromamba || die "micromamba is needed to install ${*:2}; put it on PATH"
    say "will install these packages from conda-forge in $prefix:"
    say "  ${*:2}"
    rm -rf "$prefix"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${@:2}" >&2
    # Last, so that an interrupted install starts over.
    touch "$prefix/complete"
  fi
  echo "$prefix"
)
