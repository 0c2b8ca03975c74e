#!/usr/bin/env bash
# usage: debian.sh ARCH...
# Prints a folder that holds ARCH.tar, a Debian system with git and Python, for each ARCH. They are made once and kept.
set -euo pipefail
source "$(dirname "$0")/../rig/common.sh"
source "$RIG/apt.sh"

PACKAGES=ca-certificates,curl,git,python3-venv,python3-wheel-whl
can_make_base || die "the rehearsal makes its base image from the machine's own mirror, so it needs Debian"
suite=$(os_release VERSION_CODENAME)
folder=$CACHE/debian-$suite-$(cksum <<<"$PACKAGES" | cut -d' ' -f1)
mkdir -p "$folder"

install_mmdebstrap() {
  say "will install on this machine, as root: mmdebstrap"
  apt_archives | apt_init "$folder/apt" "$(dpkg --print-architecture)"
  apt_install "$folder/apt" mmdebstrap
  rm -rf "$folder/apt"
}

# With no apt sources left in it, a recipe's `apt-get update` contacts nobody.
# shellcheck disable=SC2016 # mmdebstrap expands these
make_system() {
  say "making a Debian system for $1 in $folder"
  as_root mmdebstrap --quiet --variant=apt --format=tar --skip=check/qemu --arch="$1" --include="$PACKAGES" \
    --dpkgopt='path-exclude=/usr/share/doc/*' --dpkgopt='path-exclude=/usr/share/locale/*' \
    --dpkgopt='path-exclude=/usr/share/man/*' --dpkgopt='path-exclude=/usr/share/perl/*/unicore/*' \
    --customize-hook='rm -rf "$1"/etc/apt/sources.list "$1"/var/lib/apt/lists/*_* "$1"/usr/lib/*/gconv' \
    "$suite" - "$(apt_mirror)" >"$folder/$1.partial"
  mv "$folder/$1.partial" "$folder/$1.tar"
}

for arch; do
  exec 9>"$folder/$arch.lock"
  flock 9
  [[ ! -e $folder/$arch.tar ]] || continue
  has mmdebstrap || install_mmdebstrap >&2
  make_system "$arch"
done
echo "$folder"
