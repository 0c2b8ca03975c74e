#!/usr/bin/env bash
# usage: run.sh [--tools] [--browser] COMMAND [ARG...]
# Runs COMMAND with a Docker engine that builds and runs amd64 and arm64: the machine's if it will do, else a private
# one that is stopped afterwards. --tools adds the programs that the tests need, and --browser Chromium.
#
# COMMAND gets DOCKER_HOST, DOCKER_CONFIG, PATH and RIG_BASE_IMAGE, a busybox image for both architectures.
# Downloads are kept in IMGBUILD_RIG_CACHE, by default ~/.cache/imgbuild-rig.
set -euo pipefail
source "$(dirname "$0")/common.sh"

tools=false
if [[ ${1:-} == --tools ]]; then tools=true && shift; fi
browser=false
if [[ ${1:-} == --browser ]]; then browser=true && shift; fi
(($# > 0)) || die "usage: run.sh [--tools] [--browser] COMMAND [ARG...]"

dir=$(mktemp -d)
child=

# shellcheck disable=SC2317 # called by the trap
clean_up() {
  # A second Ctrl-C must not leave an engine behind.
  trap '' INT TERM HUP
  if [[ -n $child ]]; then
    kill "$child" 2>/dev/null || true
    wait "$child" || true
  fi
  "$RIG/engine.sh" stop "$dir"
  rm -rf "$dir"
}
trap clean_up EXIT
trap 'exit 129' HUP
trap 'exit 130' INT
trap 'exit 143' TERM

# An outer run's engine is found through DOCKER_HOST and passes this check, so nested runs share it.
private=false
if ! reason=$("$RIG/machine-docker.sh" "$dir"); then
  private=true
  say "${reason:-Docker could not be examined}, so a private engine will run, as root, until this command ends"
fi

# One call, so that everything is announced at once and downloaded in parallel.
if has_apt; then
  parts=()
  if $private; then parts+=(engine); fi
  if $private && ! can_emulate; then parts+=(qemu); fi
  if can_make_base; then parts+=(base); fi
  if $tools; then parts+=(tools); fi
  if $browser; then parts+=(browser); fi
  fetch "${parts[@]}"
fi
if $private; then "$RIG/engine.sh" start "$dir"; fi

# shellcheck source=/dev/null
source "$dir/env"
if can_make_base; then export RIG_BASE_IMAGE=oci:$CACHE/base:busybox; else export RIG_BASE_IMAGE=busybox:1.37; fi
if $tools; then
  if has_apt; then PATH=$CACHE/registry/usr/bin:$PATH; else PATH=$PATH:$RIG/no-apt; fi
fi

# Bash holds traps back while a foreground command runs. A background one would ignore Ctrl-C and lose its stdin,
# unless told otherwise.
(
  trap - INT QUIT
  exec "$@"
) <&0 &
child=$!
status=0
wait "$child" || status=$?
child=
exit "$status"
