parent: jax-2025
arch: [amd64]
sources: [gemma, big-vision, common-loop-utils, flaxformer, panopticapi]
refresh: { final: daily }
tests:
  smoke:
    run: [smoke-test, gemma, big-vision]
    network: none
