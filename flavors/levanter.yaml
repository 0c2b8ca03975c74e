parent: jax-2025
sources: [levanter, haliax]
refresh: { final: daily }
tests:
  smoke:
    run: [smoke-test, haliax, levanter]
    network: none
