#!/usr/bin/env bash
# Runs in the stand-in image. Adds what the recipes expect of the CUDA image, of apt, of Bazel's releases and of PyPI.
set -euo pipefail
machine=$(uname -m)
include=usr/include/$machine-linux-gnu lib=usr/lib/$machine-linux-gnu

mkdir -p /usr/local/cuda/{bin,lib64/stubs}
for tool in nvcc ptxas cuobjdump nvdisasm; do ln -s /bin/true /usr/local/cuda/bin/$tool; done
ln -s "/$lib/libz.so.1" /usr/local/cuda/lib64/stubs/libcuda.so

# package NAME FILE...: a Debian package of empty files.
package() {
  local root=/tmp/debs/$1 file
  mkdir -p "$root/DEBIAN"
  printf 'Package: %s\nVersion: 99\nArchitecture: all\nMaintainer: nobody\nDescription: stand-in\n' "$1" >"$root/DEBIAN/control"
  for file in "${@:2}"; do install -D /dev/null "$root/$file"; done
  dpkg-deb -Znone --build "$root" >/dev/null
}
package libcudnn9-dev-cuda-13 "$include/cudnn_v9.h" "$lib/libcudnn.so.9"
package libnccl-dev usr/include/nccl.h "$lib/libnccl.so.2"
package libnvshmem3-dev-cuda-13 usr/include/nvshmem_13/nvshmem.h "$lib/nvshmem/13/libnvshmem_host.so" usr/bin/nvshmem_13/nvshmem-info
for name in build-essential file libxml2 python3-dev rsync unzip xxd zip; do package $name; done
dpkg --install /tmp/debs/*.deb >/dev/null
rm -r /tmp/debs

for version in 7.1.2 7.7.0; do
  mkdir -p /opt/stand-in/bazel/$version
  cd /opt/stand-in/bazel/$version
  file=bazel-$version-linux-${machine/aarch64/arm64}
  # shellcheck disable=SC2016 # expanded by the stand-in
  printf '#!/bin/sh\ncase $1 in build) mkdir -p bazel-bin ;; clean) rm -rf bazel-bin ;; *) echo bazel %s ;; esac\n' $version >"$file"
  sha256sum "$file" >"$file.sha256"
done

mkdir /opt/stand-in/index
cd /opt/stand-in
make-wheel wheels cmake ninja packaging pybind11 nvidia-cudnn-frontend kubernetes numpy triton google-jetstream \
  tensorflow=2.19.1 tensorflow-{datasets,metadata,text} fasttext pysimdjson zstandard protobuf sentencepiece Pillow \
  jupyterlab kagglehub optax orbax-checkpoint
cp /usr/share/python-wheels/*.whl wheels

# Like the real one, this package has the files of the seqio that is pinned.
make-wheel wheels seqio-nightly
python3 -c 'import sys, zipfile; zipfile.ZipFile(sys.argv[1], "a").writestr("seqio/__init__.py", "REVISION = 0")' wheels/seqio_nightly-*.whl
