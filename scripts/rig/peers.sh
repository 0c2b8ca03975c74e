#!/usr/bin/env bash
# usage: peers.sh COMMAND [ARG...]
# Runs COMMAND with other vendors' tools on PATH: Gitea, crane, oras, cosign, syft, grype, docker-buildx, actionlint and moto_server.
# micromamba installs them from conda-forge, once, into IMGBUILD_RIG_CACHE.
set -euo pipefail
source "$(dirname "$0")/common.sh"
source "$RIG/conda.sh"

(($# > 0)) || die "usage: peers.sh COMMAND [ARG...]"

packages=(
  crane=0.21.6 oras=1.2.3 cosign=3.0.4 docker-buildx=0.34.1 actionlint=1.7.12
  gitea=1.25.5 act=0.2.87
  moto=5.1.22 flask=3.1.3 flask-cors=6.0.2 python=3.14
)
programs=(act gitea crane oras cosign docker-buildx actionlint moto_server)

prefix=$(conda_environment peers "${packages[@]}")
# The environment's own bin would also hide the machine's openssl and python.
mkdir -p "$prefix/programs"
for program in "${programs[@]}"; do [[ -L $prefix/programs/$program ]] || ln -sf "../bin/$program" "$prefix/programs/"; done
# gitlab-ci-local needs a newer Node than imgbuild does, and rsync.
gitlab=$(conda_environment gitlab nodejs=22.22.3 rsync=3.4.4)
ln -sf "$gitlab/bin/node" "$prefix/programs/node22"
ln -sf "$gitlab/bin/rsync" "$prefix/programs/"
# The one buildx that cannot read an OCI layout by digest alone.
old_buildx=$(conda_environment buildx docker-buildx=0.33.0)
[[ -L $prefix/programs/docker-buildx-0.33.0 ]] || ln -sf "$old_buildx/bin/docker-buildx" "$prefix/programs/docker-buildx-0.33.0"
podman=$(conda_environment podman podman=5.8.2)
ln -sf "$podman/bin/podman" "$prefix/programs/"
scanners=$(conda_environment scanners syft=1.44.0 grype=0.110.0)
ln -sf "$scanners/bin/syft" "$scanners/bin/grype" "$prefix/programs/"

PATH=$prefix/programs:$PATH exec "$@"
