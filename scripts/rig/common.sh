# shellcheck shell=bash
# What every rig script needs. Sourced.

RIG=$(cd "$(dirname "${BASH_SOURCE[0]}")" && pwd)
CACHE=${IMGBUILD_RIG_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/imgbuild-rig}
# The path ends up in PATH and in image references, which are used from other folders.
[[ $CACHE == /* ]] || CACHE=$PWD/$CACHE
export IMGBUILD_RIG_CACHE=$CACHE

say() { echo "rig: $*" >&2; }
die() { say "$@" && exit 1; }
has() { command -v "$1" >/dev/null; }
as_root() { if ((EUID == 0)); then "$@"; else sudo "$@"; fi; }

# Prints one field of /etc/os-release, or nothing on a system that has none.
os_release() { sed -n "s/^$1=//p" /etc/os-release 2>/dev/null | tr -d '"' || true; }

# Other users of apt have other suite and package names, so they count as having none.
has_apt() { has apt-get && [[ $(os_release ID) =~ ^(debian|ubuntu)$ ]]; }

# Only Debian serves every architecture from one mirror.
can_make_base() { has_apt && [[ $(os_release ID) == debian ]]; }

# The kernel's name for the one of amd64 and arm64 that this machine has to emulate.
foreign_arch() { if [[ $(uname -m) == aarch64 ]]; then echo x86_64; else echo aarch64; fi; }
can_emulate() { grep -qs '^flags:.*F' "/proc/sys/fs/binfmt_misc/qemu-$(foreign_arch)"; }

fetch() { "$RIG/fetch.sh" "$@"; }
