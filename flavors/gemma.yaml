parent: jax
arch: [amd64]
sources: [gemma, big-vision, common-loop-utils, flaxformer, panopticapi]
refresh: { final: daily }
tests:
  smoke:
    run: [smoke-test, gemma.gm, big_vision.models.vit, clu, flaxformer, panopticapi]
    network: none
