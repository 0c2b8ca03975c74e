#!/usr/bin/env bash
# usage: base-image.sh PACKAGES LAYOUT
# Turns busybox-static, unpacked in PACKAGES/amd64 and PACKAGES/arm64, into an OCI layout with the tag `busybox`.
# Writing the few files directly needs no engine, emulator or root, so it can overlap with the other downloads.
set -euo pipefail
packages=$1 layout=$2
OCI=application/vnd.oci.image

busybox_of() { find "$packages/$1" -type f -path '*/bin/busybox'; }
sha256() { sha256sum "$1" | cut -d' ' -f1; }

# Stores stdin as a blob of media type $1, and prints the fields of its descriptor.
put() {
  local file hex
  file=$(mktemp "$packages/blob.XXXXXX")
  cat >"$file"
  hex=$(sha256 "$file")
  install -m 644 "$file" "$layout/blobs/sha256/$hex"
  printf '"mediaType":"%s","digest":"sha256:%s","size":%d' "$1" "$hex" "$(wc -c <"$file")"
}

write_layer() {
  local arch=$1 root=$packages/$1.root applet
  mkdir -p "$root"/{bin,etc,root,tmp,usr/bin,usr/local/bin}
  chmod 1777 "$root/tmp"
  cp "$(busybox_of "$arch")" "$root/bin/busybox"
  # Only the native binary runs here; both come from one configuration.
  for applet in $("$(busybox_of "$(dpkg --print-architecture)")" --list); do
    [[ $applet == busybox ]] || ln -s busybox "$root/bin/$applet"
  done
  ln -s /bin/busybox "$root/usr/bin/env"
  printf '%s\n' root:x:0:0:root:/root:/bin/sh nobody:x:65534:65534:nobody:/:/bin/false >"$root/etc/passwd"
  printf '%s\n' root:x:0: nogroup:x:65534: >"$root/etc/group"
  tar -C "$root" --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner -cf "$packages/$arch.tar" bin etc root tmp usr
}

# Prints the image's entry for the index.
put_image() {
  local platform="\"architecture\":\"$1\",\"os\":\"linux\"" tar=$packages/$1.tar layer config manifest
  layer=$(gzip -n <"$tar" | put "$OCI.layer.v1.tar+gzip")
  config=$(printf '{%s,"config":%s,"rootfs":{"type":"layers","diff_ids":["sha256:%s"]},"history":%s}' "$platform" \
    '{"Env":["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"],"Cmd":["sh"]}' \
    "$(sha256 "$tar")" '[{"created_by":"busybox-static"}]' | put "$OCI.config.v1+json")
  manifest=$(printf '{"schemaVersion":2,"mediaType":"%s","config":{%s},"layers":[{%s}]}' \
    "$OCI.manifest.v1+json" "$config" "$layer" | put "$OCI.manifest.v1+json")
  printf '{%s,"platform":{%s}}' "$manifest" "$platform"
}

shopt -s inherit_errexit
umask 022
mkdir -p "$layout/blobs/sha256"
write_layer amd64
write_layer arm64
amd64=$(put_image amd64)
arm64=$(put_image arm64)
index=$(printf '{"schemaVersion":2,"mediaType":"%s","manifests":[%s,%s]}' "$OCI.index.v1+json" "$amd64" "$arm64" |
  put "$OCI.index.v1+json")
printf '{"schemaVersion":2,"manifests":[{%s,"annotations":{"org.opencontainers.image.ref.name":"busybox"}}]}\n' \
  "$index" >"$layout/index.json"
echo '{"imageLayoutVersion":"1.0.0"}' >"$layout/oci-layout"
