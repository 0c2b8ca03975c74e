parent: jax
sources: [equinox]
refresh: { final: daily }
tests:
  smoke:
    run: [smoke-test, equinox]
    network: none
