#!/usr/bin/env bash
# Runs in the stand-in image. Adds what the recipes expect of apt, of Bazel's releases and of PyPI.
set -euo pipefail
machine=$(uname -m)

printf '%s\n' build-essential clang file liblzma-dev libxml2 lld python3-dev rsync unzip xxd zip | install-packages

for version in 6.5.0 7.1.2 7.7.0; do
  mkdir -p /opt/stand-in/bazel/$version
  cd /opt/stand-in/bazel/$version
  file=bazel-$version-linux-${machine/aarch64/arm64}
  # shellcheck disable=SC2016 # expanded by the stand-in
  printf '#!/bin/sh\ncase $1 in build) mkdir -p bazel-bin ;; clean) rm -rf bazel-bin ;; *) echo bazel %s ;; esac\n' $version >"$file"
  sha256sum "$file" >"$file.sha256"
done

mkdir /opt/stand-in/index
cd /opt/stand-in
make-wheel wheels cmake ninja packaging pybind11 nvidia-cudnn-frontend kubernetes numpy google-jetstream \
  tensorflow tensorflow-{cpu,datasets,metadata,text} fasttext pysimdjson zstandard protobuf sentencepiece Pillow \
  jupyterlab kagglehub optax orbax-checkpoint
# What constraints/2025.txt allows.
make-wheel wheels cmake=3.31.4 grain=0.2.3 numpy=1.26.4 optax=0.2.4 orbax-checkpoint=0.11.0 protobuf=5.29.3 \
  pybind11=2.13.6 sentencepiece=0.2.0 tensorflow-datasets=4.9.2 tensorflow-metadata=1.16.1 \
  tensorflow-text=2.18.1 tfds-nightly
cp /usr/share/python-wheels/*.whl wheels

# Like the real one, this package has the files of the seqio that is pinned.
make-wheel wheels seqio-nightly
python3 -c 'import sys, zipfile; zipfile.ZipFile(sys.argv[1], "a").writestr("seqio/__init__.py", "REVISION = 0")' wheels/seqio_nightly-*.whl

(cd /mnt/packages && make-wheel /opt/stand-in/wheels triton tensorflow=2.18.0)

# One folder for each release in the manifest; see releases.ts.
shopt -s nullglob
for release in /mnt/releases/*/; do
  cd "$release"
  xargs make-wheel /opt/stand-in/wheels <wheels.txt
  for sdist in sdists/*; do tar -czf "/opt/stand-in/wheels/${sdist#*/}.tar.gz" -C sdists "${sdist#*/}"; done
done
