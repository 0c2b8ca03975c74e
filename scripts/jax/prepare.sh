#!/usr/bin/env bash
# usage: prepare.sh cpu|cuda
# Prints a folder that holds real JAX, repacked from conda-forge: wheels/, sources/ and the base image, image/.
# It is made once and kept. Needs a Docker engine.
set -euo pipefail
HERE=$(cd "$(dirname "$0")" && pwd)
source "$HERE/../rig/common.sh"
source "$RIG/apt.sh"
source "$RIG/conda.sh"

kind=${1:-}
[[ $kind == cpu || $kind == cuda ]] || die "usage: prepare.sh cpu|cuda"
[[ $(uname -sm) == 'Linux x86_64' ]] || die "real JAX is repacked only for Linux on amd64"

JAX=0.10.2 CUDA=12.9
# Flax resolves only on Python 3.11, which is also Debian 12's. It needs the last four, but does not ask for them.
cpu_packages=(
  python=3.11 "jax=$JAX" "jaxlib=$JAX=cpu*" flax=0.12.6 optax=0.2.8 equinox=0.13.8 python-kubernetes pip setuptools wheel
  fsspec zipp importlib_resources treescope
)
# The CUDA build exists only for Python 3.12. It borrows the pure-Python packages of the list above.
cuda_packages=(
  python=3.12 "jax=$JAX" "jaxlib=$JAX=cuda${CUDA/./}*" cuda-nvcc cudnn nccl
  python-kubernetes msgpack-python pyyaml
)

# Both are slow, and mostly wait for different things.
exec 3< <("$HERE/../rehearsal/debian.sh" amd64)
environments=("$(conda_environment jax-cpu "${cpu_packages[@]}")")
if [[ $kind == cuda ]]; then
  # The override stands for the driver, which the solver asks for.
  environments+=("$(CONDA_OVERRIDE_CUDA=$CUDA conda_environment jax-cuda "${cuda_packages[@]}")")
fi
read -r debian <&3 || die "the Debian system could not be made"

make_folder() {
  local context=$folder.partial/context
  say "repacking JAX $JAX as wheels, and making its base image, in $folder"
  rm -rf "$folder.partial"
  mkdir -p "$context/root/etc/apt"
  python() { "${environments[0]}/bin/python" -B -E -s "$@"; }
  python "$HERE/repack.py" "$folder.partial" "${environments[@]}"
  python "$HERE/system.py" "$kind" "${environments[-1]}" "$context/root"
  # The recipes install their Debian packages for real.
  echo "deb $(apt_mirror) $(os_release VERSION_CODENAME) main" >"$context/root/etc/apt/sources.list"
  cp "$debian/amd64.tar" "$context/"
  docker buildx build --quiet --network=none --provenance=false --platform linux/amd64 \
    --file "$HERE/Dockerfile" --target "$kind" --build-arg "CUDA_VERSION=$CUDA" \
    --output "type=oci,tar=false,dest=$folder.partial/image,compression=zstd,compression-level=1" "$context"
  rm -rf "$context"
  mv "$folder.partial" "$folder"
}

folder=$CACHE/jax-$kind-$({
  echo "${environments[*]} $debian $(apt_mirror)"
  cat "$HERE"/{prepare.sh,repack.py,system.py,Dockerfile}
} | cksum | cut -d ' ' -f 1)
exec 9>"$CACHE/jax-$kind.lock"
flock 9
[[ -d $folder ]] || make_folder >&2
echo "$folder"
