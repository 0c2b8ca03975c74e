parent: jax
sources: [equinox]
refresh: { final: daily }
tests:
  smoke:
    run: [smoke-test, equinox]
    network: none
  train:
    run: [train-equinox]
    network: none
    metrics: { final_loss: { max: 0.01 } }
