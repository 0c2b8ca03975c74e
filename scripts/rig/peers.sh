#!/usr/bin/env bash
# usage: peers.sh COMMAND [ARG...]
# Runs COMMAND with other vendors' tools on PATH: crane, oras, cosign, docker-buildx, actionlint and moto_server.
# micromamba installs them from conda-forge, once, into IMGBUILD_RIG_CACHE.
set -euo pipefail
source "$(dirname "$0")/common.sh"

(($# > 0)) || die "usage: peers.sh COMMAND [ARG...]"

packages=(
  crane=0.21.6 oras=1.2.3 cosign=3.0.4 docker-buildx=0.34.1 actionlint=1.7.12
  moto=5.1.22 flask=3.1.3 flask-cors=6.0.2 python=3.14
)
programs=(crane oras cosign docker-buildx actionlint moto_server)

# Named after its content, so that a new pin never changes the programs of a run that is under way.
home=$CACHE/peers-$(echo "${packages[*]} ${programs[*]}" | cksum | cut -d ' ' -f 1)

install_peers() {
  has micromamba || die "micromamba is needed to install ${programs[*]}; put it on PATH"
  say "will install these packages from conda-forge in $home:"
  say "  ${packages[*]}"
  rm -rf "$home"
  micromamba create --yes --quiet --prefix "$home/env" --override-channels --channel conda-forge "${packages[@]}" >&2
  # The environment's own bin would also hide the machine's openssl and python.
  mkdir "$home/links"
  for program in "${programs[@]}"; do ln -s "../env/bin/$program" "$home/links/"; done
  # Last, so that an interrupted install starts over.
  mv "$home/links" "$home/bin"
}

if [[ ! -d $home/bin ]]; then
  mkdir -p "$CACHE"
  (
    if has flock; then flock 9; fi
    [[ -d $home/bin ]] || install_peers
  ) 9>"$CACHE/peers.lock"
fi

PATH=$home/bin:$PATH exec "$@"
