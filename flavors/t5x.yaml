parent: upstream-t5x
sources: [t5x]
refresh: { final: daily }
tests:
  smoke:
    run: [smoke-test, t5x, seqio, enable-te]
    network: none
