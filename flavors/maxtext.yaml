parent: jax
sources: [maxtext]
refresh: { final: daily }
tests:
  smoke:
    run: [smoke-test, maxtext]
    network: none
