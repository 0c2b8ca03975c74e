parent: upstream-pax
sources: [paxml, praxis]
refresh: { final: daily }
tests:
  smoke:
    run: [smoke-test, lingvo, praxis, paxml, pax-transformer-engine]
    network: none
