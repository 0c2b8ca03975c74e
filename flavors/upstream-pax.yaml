parent: jax-2025
slowUnderEmulation: true
sources: [paxml, praxis, lingvo, clu, fiddle, orbax-checkpoint]
volatileArgs:
  BAZEL_RELEASES: ${BAZEL_RELEASES:-}
refresh: { final: daily }
tests:
  smoke:
    run: [smoke-test, lingvo, praxis, paxml]
    network: none
