#!/usr/bin/env bash
# usage: engine.sh start DIR [--classic]
#        engine.sh stop DIR
# A private, empty Docker engine. `start` leaves DIR/env for a shell to source; `stop` removes the engine's data.
# With RIG_ENGINE_MEGABYTES, `start` keeps that data on a file system of this size, in memory.
# Builds on it need --network=host, and containers `host` or `none`.
set -euo pipefail
source "$(dirname "$0")/common.sh"

usage() { die "usage: engine.sh start DIR [--classic] | stop DIR"; }

write_config() {
  # With no bridge, dockerd deletes docker0, which would cut off the machine's own Docker. Naming it leaves it alone.
  local bridge=none
  [[ ! -e /sys/class/net/docker0 ]] || bridge=docker0
  # dockerd shares the machine's containerd if one is running, hence the namespaces.
  cat >"$state/daemon.json" <<JSON
{
  "data-root": "$state/data",
  "exec-root": "$state/exec",
  "pidfile": "$state/dockerd.pid",
  "hosts": ["unix://$state/docker.sock"],
  "group": "$(id -g)",
  "containerd-namespace": "${state##*/}",
  "containerd-plugins-namespace": "${state##*/}-plugins",
  "bridge": "$bridge",
  "iptables": false,
  "ip6tables": false,
  "ip-forward": false,
  "ip-masq": false,
  "shutdown-timeout": 2,
  "features": { "containerd-snapshotter": $1 }
}
JSON
}

write_env() {
  mkdir -p "$state/client/cli-plugins" "$state/bin"
  ln -s "$(find "$CACHE/engine" -path '*/cli-plugins/docker-buildx' -print -quit)" "$state/client/cli-plugins/docker-buildx"
  ln -s "$CACHE/engine/usr/bin/docker" "$state/bin/docker"
  {
    echo 'unset DOCKER_CONTEXT DOCKER_TLS_VERIFY DOCKER_CERT_PATH BUILDX_BUILDER BUILDX_CONFIG'
    printf 'export DOCKER_HOST=%q DOCKER_CONFIG=%q\n' "unix://$state/docker.sock" "$state/client"
    # shellcheck disable=SC2016 # expanded by whoever sources the file
    printf 'export PATH=%q:"$PATH"\n' "$state/bin"
  } >"$dir/env"
}

launch() {
  local path=$CACHE/engine/usr/sbin:$CACHE/engine/usr/bin:$CACHE/runc/usr/sbin:/usr/sbin:/usr/bin:/sbin:/bin
  # In its own session, Ctrl-C does not reach it before its clients have cleaned up. In its own mount namespace,
  # its mounts go away with it, however it ends.
  # GOGC saves a fifth of its processor time, for about 75 MB of memory.
  # shellcheck disable=SC2016 # expanded by the inner shell
  as_root env PATH="$path" GOGC=400 setsid --fork unshare --mount --propagation slave \
    sh -c 'echo $$ >"$1/pid" && exec dockerd --config-file "$1/daemon.json"' sh "$state" \
    </dev/null >"$state/log" 2>&1
}

# The command line is checked because the id may have gone to another process since.
running() { [[ -s $state/pid ]] && grep -qsF "$state" "/proc/$(<"$state/pid")/cmdline"; }

wait_until_up() {
  local deadline=$((SECONDS + 60))
  # shellcheck source=/dev/null
  until (source "$dir/env" && docker version >/dev/null 2>&1); do
    if ((SECONDS > deadline)) || { [[ -s $state/pid ]] && ! running; }; then
      tail -n 20 "$state/log" >&2
      die "the engine did not start; its log ends with the lines above"
    fi
    sleep 0.1
  done
}

start() {
  local containerd_store=true
  case ${1:-} in
    --classic) containerd_store=false ;;
    '') ;;
    *) usage ;;
  esac
  has_apt || die "a private engine needs Debian or Ubuntu. Install Docker with buildx and the containerd image store."
  [[ ! -L $dir/state ]] || die "$dir already has an engine; stop it first"
  fetch engine
  "$RIG/emulation.sh"

  mkdir -p "$dir"
  # Not in DIR or TMPDIR, because a socket's path may only be about 100 bytes long.
  state=$(mktemp -d /tmp/imgbuild-engine.XXXXXX)
  ln -s "$state" "$dir/state"
  trap stop EXIT
  write_config "$containerd_store"
  write_env
  if [[ -n ${RIG_ENGINE_MEGABYTES:-} ]]; then
    mkdir "$state/data"
    as_root mount -t tmpfs -o "size=$((RIG_ENGINE_MEGABYTES * 1000000))" tmpfs "$state/data"
  fi
  launch
  wait_until_up
  trap - EXIT
}

stop() {
  [[ -L $dir/state ]] || return 0
  state=$(readlink "$dir/state")
  [[ $state == /tmp/imgbuild-engine.?????? ]] || die "$dir/state was not made by this script"
  local deadline=$((SECONDS + 30))
  if running; then as_root kill "$(<"$state/pid")" || true; fi
  while running; do
    # The engine leads its own process group, which also holds its helpers.
    ((SECONDS < deadline)) || as_root kill -KILL -- "-$(<"$state/pid")" || true
    sleep 0.1
  done
  if mountpoint -q "$state/data"; then as_root umount --lazy "$state/data"; fi
  as_root rm -rf --one-file-system "$state"
  rm -f "$dir/state" "$dir/env"
}

(($# >= 2)) || usage
dir=$2
case $1 in
  start) start "${3:-}" ;;
  stop) stop ;;
  *) usage ;;
esac
