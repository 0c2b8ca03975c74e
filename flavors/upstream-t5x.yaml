parent: jax-2025
sources: [t5x, airio, clu, dllogger, jestimator, optax, seqio]
refresh: { final: daily }
tests:
  smoke:
    run: [smoke-test, t5x, seqio]
    network: none
