parent: upstream-pax
sources: [paxml, praxis]
refresh: { final: daily }
tests:
  smoke:
    run: [smoke-test, lingvo.core.ops, praxis.layers, paxml.train]
    network: none
