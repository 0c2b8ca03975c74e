#!/usr/bin/env bash
# usage: machine-docker.sh DIR
# If the machine's own Docker will do, leaves DIR/env for a shell to source. If not, prints why and fails.
set -euo pipefail
source "$(dirname "$0")/common.sh"
dir=$1

unsuitable() { echo "$*" && exit 1; }

has docker || unsuitable "Docker is not installed"
docker version >/dev/null 2>&1 || unsuitable "no Docker engine answers"
buildx=$(docker info --format '{{range .ClientInfo.Plugins}}{{if eq .Name "buildx"}}{{.Path}}{{end}}{{end}}')
[[ -n $buildx ]] || unsuitable "Docker has no buildx"
[[ $(docker info --format '{{.DriverStatus}}') == *io.containerd.snapshotter* ]] ||
  unsuitable "Docker does not use the containerd image store"
# The engine's own builder is named after the context; the selected builder may be somewhere else.
builder=$(docker buildx inspect "$(docker context show)")
[[ $builder == *linux/amd64* && $builder == *linux/arm64* ]] || unsuitable "Docker cannot run both amd64 and arm64"

# A private client configuration keeps tests away from the user's logins and builders.
mkdir -p "$dir/client/cli-plugins"
ln -s "$buildx" "$dir/client/cli-plugins/docker-buildx"
host=$(docker context inspect --format '{{.Endpoints.docker.Host}}')
{
  echo 'unset DOCKER_CONTEXT BUILDX_BUILDER BUILDX_CONFIG'
  printf 'export DOCKER_HOST=%q DOCKER_CONFIG=%q\n' "$host" "$dir/client"
} >"$dir/env"
