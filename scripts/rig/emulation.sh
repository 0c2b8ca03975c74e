#!/usr/bin/env bash
# Lets this machine run the other architecture's programs. The kernel has one table for the whole machine and
# another run may be using it, so the entry stays until the next boot.
set -euo pipefail
source "$(dirname "$0")/common.sh"
BINFMT=/proc/sys/fs/binfmt_misc

can_emulate && exit 0
fetch qemu
say "registering QEMU for $(foreign_arch) programs with the kernel, until the next boot"
[[ -e $BINFMT/register ]] || as_root mount -t binfmt_misc binfmt_misc "$BINFMT"

# Flag F opens the emulator now, so containers need no copy of it. P keeps argv[0], by which busybox picks its applet.
rule=$(grep '^:' "$CACHE/qemu/binfmt.conf" | cut -d: -f1-6)
# Losing a race with another run is fine; only the outcome counts.
echo "$rule:$CACHE/qemu/qemu:OPF" | as_root tee "$BINFMT/register" >/dev/null 2>&1 || true
can_emulate || die "cannot register QEMU; if $BINFMT/qemu-$(foreign_arch) exists, it needs the flag F"
