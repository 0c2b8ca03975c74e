parent: jax
sources: [levanter, haliax]
refresh: { final: daily }
tests:
  smoke:
    run: [smoke-test, haliax, levanter]
    network: none
