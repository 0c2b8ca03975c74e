parent: upstream-t5x
sources: [t5x]
refresh: { final: daily }
tests:
  smoke:
    run: [smoke-test, t5x, seqio, t5x-transformer-engine]
    network: none
