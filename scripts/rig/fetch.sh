#!/usr/bin/env bash
# usage: fetch.sh [engine] [qemu] [base] [tools] [browser] [slurm]
# Gets the named parts from apt, unless they are there already, and says first what that takes.
set -euo pipefail
source "$(dirname "$0")/common.sh"
source "$RIG/apt.sh"

ENGINE_PACKAGES=(docker.io containerd docker-buildx)
SLURM_PACKAGES=(
  slurmctld slurmd slurm-client slurm-wlm-basic-plugins munge openssh-server
  libmunge2 libhwloc15 liblua5.1-0 libnuma1 libwrap0 libnsl2
)
QEMU_PACKAGE=qemu-user
if [[ $(os_release ID) == debian ]]; then
  ENGINE_PACKAGES+=(docker-cli)
elif dpkg --compare-versions "$(os_release VERSION_ID)" lt 24.10; then
  # Containers need a static emulator, which on older Ubuntu is a package of its own.
  QEMU_PACKAGE=qemu-user-static
fi

# Debian 12's own Docker is too old, but Debian 13's runs on it.
engine_suite=$(os_release VERSION_CODENAME)
[[ $engine_suite != bookworm ]] || engine_suite=trixie

# Programs that need shared libraries are installed; none of them starts a service. The rest is only unpacked.
need() { PATH=$PATH:/usr/sbin:/sbin has "$1" || installs+=("${2:-$1}"); }
want() { [[ -d $CACHE/$1 ]] || parts+=("$1"); }

find_missing() {
  parts=() installs=()
  local name
  for name; do
    case $name in
      engine) want engine && want runc && need iptables ;;
      qemu | base) want "$name" ;;
      tools) want registry && need skopeo && need htpasswd apache2-utils && need socat && need openssl && need git && need ps procps ;;
      # Ubuntu has Chromium only as a snap.
      browser) [[ -n ${CHROMIUM:-} || $(os_release ID) != debian ]] || need chromium ;;
      slurm) want slurm && need ssh openssh-client && need ss iproute2 && need ps procps ;;
      *) die "unknown part: $name" ;;
    esac
  done
  ((${#parts[@]} + ${#installs[@]} > 0))
}

packages_of() {
  case $1 in
    engine) echo "${ENGINE_PACKAGES[@]}" ;;
    runc) echo runc ;;
    qemu) echo "$QEMU_PACKAGE" ;;
    base) echo busybox-static ;;
    registry) echo docker-registry ;;
    slurm) echo "${SLURM_PACKAGES[@]}" ;;
  esac
}

# Each of these fills the folder $1.
get_engine() { apt_unpack "$work/apt-engine" "$1" "${ENGINE_PACKAGES[@]}"; }
get_runc() { apt_unpack "$work/apt-host" "$1" runc; }
get_registry() { apt_unpack "$work/apt-host" "$1" docker-registry; }
get_slurm() { apt_unpack "$work/apt-host" "$1" "${SLURM_PACKAGES[@]}"; }

get_qemu() {
  local name all=$work/qemu-all
  name=qemu-$(foreign_arch)
  apt_unpack "$work/apt-engine" "$all" "$QEMU_PACKAGE"
  # The other thirty emulators would take 400 MB.
  mkdir "$1"
  cp "$all/usr/bin/$name${QEMU_PACKAGE#qemu-user}" "$1/qemu"
  cp "$(find "$all" -name "$name.conf" -print -quit)" "$1/binfmt.conf"
}

get_base() {
  local arch
  for arch in amd64 arm64; do apt_unpack "$work/apt-engine" "$work/busybox/$arch" "busybox-static:$arch"; done
  "$RIG/base-image.sh" "$work/busybox" "$1"
}

wait_for_all() {
  local pid failed=0
  for pid in "${pids[@]}"; do wait "$pid" || failed=1; done
  pids=()
  ((failed == 0)) || die "could not get the packages; see the messages above"
}

find_missing "$@" || exit 0
mkdir -p "$CACHE"
exec 9>"$CACHE/lock"
flock --nonblock 9 || { say "waiting for another run's downloads" && flock 9; }
find_missing "$@" || exit 0

if ((${#parts[@]})); then
  say "will download these packages with apt, and unpack them in $CACHE:"
  for part in "${parts[@]}"; do say "  $(packages_of "$part")"; done
fi
if ((${#installs[@]})); then
  say "will install on this machine, as root: ${installs[*]}"
  # Asks for the password now, since a background job cannot.
  as_root true
fi

mirror=$(apt_mirror)
[[ -n $mirror ]] || die "apt's sources name no mirror of $(os_release VERSION_CODENAME)"

# Holding the lock means that any such folder was left by a killed run.
work=$CACHE/partial
rm -rf "$work"
mkdir "$work"
trap 'wait; rm -rf "$work"' EXIT

native=$(dpkg --print-architecture)
architectures=$native
[[ " ${parts[*]} " != *' base '* ]] || architectures=amd64,arm64

pids=()
apt_archives | apt_init "$work/apt-host" "$native" &
pids+=($!)
if [[ $(os_release ID) == debian ]]; then echo "$mirror $engine_suite"; else apt_archives; fi |
  apt_init "$work/apt-engine" "$architectures" &
pids+=($!)
wait_for_all

for part in "${parts[@]}"; do
  # The rename makes a part appear whole or not at all.
  (
    "get_$part" "$work/$part"
    mv "$work/$part" "$CACHE/$part"
  ) &
  pids+=($!)
done
((${#installs[@]} == 0)) || apt_install "$work/apt-host" "${installs[@]}"
wait_for_all
