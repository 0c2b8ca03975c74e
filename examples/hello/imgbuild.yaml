# A small family of images, one file in flavors/ for each member:
#
#   base
#   └── greeter
#       ├── banner
#       └── polyglot
#
# Build it with `imgbuild flavor --all`, then release it with `imgbuild publish`.
# Images stay on disk, in .imgbuild/store/, until you name registries under `repositories`.

# What a release holds. `--arch` builds a part of it.
arch: [amd64, arm64]

build:
  # The network of RUN steps. ${VAR:-default} reads the environment.
  network: ${BUILD_NETWORK:-default}
  # zstd is about twice as fast as gzip. Write gzip here if Docker older than 23 must pull these images.
  compression: zstd
