# JAX on CUDA, one file in flavors/ for each member:
#
#   base
#   └── jax
#       └── equinox, maxtext, triton
#   base-2025
#   └── jax-2025
#       ├── gemma, levanter
#       ├── upstream-pax ── pax
#       └── upstream-t5x ── t5x

timezone: America/Los_Angeles
arch: [amd64, arm64]

# Unset, each of these is a store on disk, in .imgbuild/store/.
repositories:
  staging: ${JAX_STAGING_REPOSITORY:-}
  mealkit: ${JAX_MEALKIT_REPOSITORY:-}
  final: ${JAX_FINAL_REPOSITORY:-}

# A flavor is verified only when the flavors that it is built on have passed their suites too.
promote:
  afterParent: true

# Compiling a source that is not at its release under emulation takes many hours, so name a native builder:
#   builders: { arm64: my-arm-builder }
build:
  network: ${BUILD_NETWORK:-default}
  # JAX_COMPRESSION=gzip is slower, and suits clients that cannot read zstd.
  compression: ${JAX_COMPRESSION:-zstd}
