parent: jax
arch: [amd64]
sources: [jax-triton]
refresh: { final: daily }
tests:
  smoke:
    run: [smoke-test, triton]
    network: none
