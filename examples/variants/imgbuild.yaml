# A family with variants, a sibling and a fact. `imgbuild graph` shows its five flavors:
#
#   greeter-en           greeter-de           one file, flavors/greeter.yaml
#   └── banner-en        └── banner-de        one file, flavors/banner.yaml
#   tools                                     the banners copy a program from this sibling
#
# Build it with `imgbuild flavor --all`, then release it with `imgbuild publish`.
# Images stay on disk, in .imgbuild/store/, until you name registries under `repositories`.

arch: [amd64, arm64]

build:
  network: ${BUILD_NETWORK:-default}

# Every flavor that has no parent starts from this image.
defaults:
  image: ${BASE_IMAGE:-busybox:1.37}
