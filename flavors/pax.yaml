parent: upstream-pax
sources: [paxml, praxis]
refresh: { final: daily }
tests:
  smoke:
    run: [smoke-test, lingvo, praxis, paxml, enable-te]
    network: none
