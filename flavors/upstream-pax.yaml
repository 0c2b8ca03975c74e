parent: jax
slowUnderEmulation: true
sources: [paxml, praxis, lingvo, clu, fiddle, orbax-checkpoint]
volatileArgs:
  BAZEL_RELEASES: ${BAZEL_RELEASES:-}
refresh: { final: daily }
tests:
  smoke:
    run: [smoke-test, lingvo.core.ops, praxis.layers, paxml.train]
    network: none
