#!/usr/bin/env bash
# Builds, verifies, publishes, promotes and runs a copy of examples/hello. `make demo` builds the CLI and provides the engine first.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)

FINAL=oci:.imgbuild/store/final
export BASE_IMAGE=${RIG_BASE_IMAGE:?run this with: make demo}
# The rig's private engine has no bridge.
export BUILD_NETWORK=host

project=$(mktemp -d)
# Named after this process, so that the user's own images are never replaced or removed.
name=imgbuild-demo-$$
loaded=()

clean_up() {
  ((${#loaded[@]} == 0)) || docker rmi "${loaded[@]}" >/dev/null 2>&1 || true
  rm -rf "$project"
}
trap clean_up EXIT

imgbuild() { node "$root/dist/cli.cjs" "$@"; }
show() { printf '\n$ %s\n' "$*" && "$@"; }

# run_published TAG ARCH MACHINE: fails unless the program prints MACHINE.
run_published() {
  local image=$name:$1-$2
  loaded+=("$image")
  show imgbuild load "$FINAL:$1" --arch "$2" --as "$image"
  printf '\n$ docker run %s\n' "$image"
  docker run --rm --pull never --network none --platform "linux/$2" "$image" | tee output
  grep -q "$3" output || { echo "demo: expected $image to print $3" >&2 && exit 1; }
}

cp -R "$root/examples/hello/." "$project"
cd "$project"
# Whoever tried the example in place has left its state there.
rm -rf .imgbuild

show imgbuild graph
show imgbuild flavor --all --arch amd64,arm64
show imgbuild verify greeter
show imgbuild publish
show imgbuild promote greeter
show imgbuild inspect "$FINAL:latest-verified"
run_published banner amd64 x86_64
run_published banner arm64 aarch64

printf '\nBuilt, verified, published, promoted and ran the example. To start a family of your own from it, in an empty folder:\n'
printf '  node %q init\n' "$root/dist/cli.cjs"
