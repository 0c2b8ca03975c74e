// The stand-ins for the flavors that stay in January 2025.
import { lines, python, requires, setup, type Files, type StandIn } from './stand-in.js';

const FROM_FILE = "install_requires=open('requirements.in').read().splitlines()";

const PACK_LINGVO = `#!/bin/sh -e
test -d bazel-bin
work=$(mktemp -d)
cp -r lingvo pip_package/setup.py "$work"
cd "$work"
python3 -c 'import tensorflow'
python3 setup.py --quiet bdist_wheel --dist-dir "$1"
`;

/** In the real T5X and Pax a patch adds this file, and it passes over a Transformer Engine that is missing. */
const TE_HELPER = `
import os

try:
  import transformer_engine.jax
  _IS_TRANSFORMER_ENGINE_INSTALLED = True
except ModuleNotFoundError as e:
  _IS_TRANSFORMER_ENGINE_INSTALLED = False

class TransformerEngineHelper:
  is_enabled_te = lambda: _IS_TRANSFORMER_ENGINE_INSTALLED and bool(int(os.environ.get('ENABLE_TE', 0)))
`;

const HALIAX = `
from collections import namedtuple

class Scalar(float):
    item = float.__float__

Axis = namedtuple('Axis', 'name size')
arange = lambda axis: range(axis.size)
dot = lambda left, right, axis: Scalar(sum(x * y for x, y in zip(left, right)))
`;

const LEVANTER: Files = {
  'src/levanter/models/gpt2.py': `
import haliax

class Gpt2Config:
    def __init__(self, seq_len, **sizes):
        self.Pos = haliax.Axis('position', seq_len)

    def build(self, vocabulary, key):
        return lambda token: 1 / vocabulary.size
`,
  'src/levanter/models/lm_model.py': `
import math, statistics, haliax

class LmExample:
    causal = list

compute_next_token_loss = lambda model, tokens: haliax.Scalar(statistics.mean(-math.log(model(t)) for t in tokens))
`,
};

const ADAFACTOR = `
import math

class Adafactor:
    def __init__(self, learning_rate, factored):
        self.rate = learning_rate

    def create(self, target):
        self.target = target
        return self

    def apply_gradient(self, slopes):
        return self.create({name: x - math.copysign(self.rate, slopes[name]) for name, x in self.target.items()})
`;

const LEARNERS = `
import math

class Learner:
    def __init__(self, name, loss_name, optimizer):
        self.limit = optimizer.keywords['clip_gradient_norm_to_value']

    def scale_gradients(self, slopes):
        return {name: slope * self.limit / math.hypot(*slopes.values()) for name, slope in slopes.items()}, True
`;

const PRAXIS: Files = {
  'praxis/base_layer.py': `
import contextlib, dataclasses, types

@dataclasses.dataclass
class WeightInit:
    Constant = float

JaxContext = types.SimpleNamespace(new_context=contextlib.nullcontext)
instantiate = lambda config: config()
`,
  'praxis/layers.py': `
class Linear:
    def __init__(self, input_dims, output_dims, params_init):
        self.init = lambda key, inputs: [params_init] * output_dims

    def apply(self, weights, inputs):
        return [weight * sum(inputs) for weight in weights]
`,
  'praxis/optimizers.py': 'Sgd = dict\n',
  'praxis/pax_fiddle.py': 'from functools import partial as Config\n',
  'praxis/schedules.py': 'Constant = dict\n',
  // With the field of Transformer Engine's Praxis layers that Python refuses unless WeightInit has a hash.
  'praxis/contrib/gpu/scripts_gpu/te_helper.py': `${TE_HELPER}
import dataclasses
from praxis.base_layer import WeightInit

dataclasses.make_dataclass('LayerNorm', [('bias_init', WeightInit, WeightInit())])
`,
};

const TPU_EMBEDDING = `
from tensorflow.python.tpu import tpu_embedding as tpu_embedding_lib

def table() -> tpu_embedding_lib.TPUEmbedding: ...
`;

const LINGVO_OPS = `
from lingvo import compat

static_map_int_int = lambda x, keys, vals, unk: [dict(zip(keys, vals)).get(key, unk) for key in x]
`;

const GEMMA: Files = {
  'gemma/modules.py': 'class AttentionType:\n    GLOBAL = 1\n',
  'gemma/transformer.py': `
TransformerConfig = dict

class Transformer(dict):
    def init_with_output(self, key, tokens, positions, cache, mask):
        return ([[[sum(token for token, seen in zip(tokens[0], row) if seen)] for row in mask[0]]], cache), {}
`,
};

const VIT = `
import tensorflow

class Model(dict):
    def init_with_output(self, key, images):
        return ([[(-1) ** index for index in range(self['width'])]], {}), {}
`;

const LAYER_NORM = `
class T5LayerNorm:
    def init_with_output(self, key, inputs):
        return [x / (sum(x * x for x in inputs) / len(inputs)) ** 0.5 for x in inputs], {}
`;

const METRICS = `
class Average(list):
    from_model_output = classmethod(lambda cls, values: cls(values))
    compute = lambda self: sum(self) / len(self)
`;

/** At its tip it asks for a newer JAX, so a recipe that lets pip follow its URL fails. */
function outgrowing(standIn: StandIn, setupFile = 'setup.py'): StandIn {
  return { ...standIn, atTip: { [setupFile]: "raise SystemExit('The tip needs a newer JAX.')\n" } };
}

/** By the manifest's names. `server` is where the stand-ins are served, for the git URLs in their requirements. */
export function standIns2025(server: string): Record<string, StandIn> {
  const git = (name: string, fragment = '') => `${name} @ git+${server}/${name}${fragment}`;
  const paxPins = [
    ...['jax', 'flax', 'clu'].map((name) => git(name)),
    'lingvo',
    'tensorflow~=2.9.2',
    'tensorflow-text~=2.9.0',
    'tensorflow-datasets==4.8.3',
    'tensorflow-metadata==1.12.0',
    'tfds-nightly==4.8.3.dev202303280045',
  ];
  const t5xNeeds = ['airio', 'clu', 'flax', 'jestimator', 'optax', 'seqio'].map((name) => git(name, `#egg=${name}`));
  const clu = outgrowing(python('clu', 'clu', requires('flax'), { 'clu/metrics.py': METRICS }));
  return {
    levanter: python('levanter', 'levanter', requires('haliax', 'jax'), LEVANTER, 'src'),
    haliax: python('haliax', 'haliax', '', { 'src/haliax/__init__.py': HALIAX }, 'src'),
    t5x: python(
      't5x',
      't5x',
      `${requires(...t5xNeeds, 'tensorflow-cpu')},
       extras_require={'gpu': ['fasttext==0.9.2', 'pysimdjson==5.0.2', 'seqio-nightly', '${git('dllogger')}']}`,
      { 't5x/adafactor.py': ADAFACTOR, 't5x/te_helper.py': TE_HELPER },
    ),
    paxml: python(
      'paxml',
      'paxml',
      `${FROM_FILE}, extras_require={'gpu': ['pysimdjson==5.0.2', 'zstandard==0.18.0']}`,
      {
        'requirements.in': lines(
          ...paxPins,
          git('orbax-checkpoint', '/#subdirectory=checkpoint'),
          'praxis',
          'protobuf==3.19.6',
          'seqio-nightly',
        ),
        'paxml/learners.py': LEARNERS,
        'paxml/train.py': '',
        'paxml/tasks/lm/params/lm_cloud.py': 'from lingvo.core import base_input_generator, tpu_embedding_layers_v1\n',
        'paxml/contrib/gpu/scripts_gpu/te_helper.py': TE_HELPER,
      },
    ),
    praxis: python('praxis', 'praxis', FROM_FILE, {
      'requirements.in': lines(...paxPins, git('fiddle'), 'numpy<2', 'sentencepiece==0.1.99'),
      ...PRAXIS,
    }),
    lingvo: {
      folder: 'lingvo',
      module: 'lingvo',
      files: {
        'pip_package/setup.py': setup(
          'lingvo',
          `${requires('Pillow~=10.0.0', 'tensorflow-text~=2.13.0', 'tensorflow~=2.13.0')},
           python_requires='>=3.8,<3.11',\n`,
        ),
        'pip_package/build_pip_pkg.sh': PACK_LINGVO,
        'lingvo/repo.bzl': '',
        'lingvo/compat.py': 'from tensorflow.python.training.tracking import autotrackable\n',
        'lingvo/core/base_input_generator.py': TPU_EMBEDDING,
        'lingvo/core/tpu_embedding_layers_v1.py': TPU_EMBEDDING,
        'lingvo/core/ops.py': LINGVO_OPS,
      },
    },
    gemma: python('gemma', 'gemma', requires('flax', 'sentencepiece'), GEMMA),
    'big-vision': {
      folder: 'big_vision',
      module: 'big_vision',
      files: {
        'big_vision/requirements.txt': lines(`git+${server}/flaxformer`, 'tensorflow-cpu', 'tfds-nightly'),
        'big_vision/models/vit.py': VIT,
      },
    },
    'common-loop-utils': clu,
    flaxformer: python('flaxformer', 'flaxformer', requires('flax'), {
      'flaxformer/components/layer_norm.py': LAYER_NORM,
    }),
    panopticapi: python('panopticapi', 'panopticapi', '', {
      'panopticapi/utils.py': "rgb2id = lambda color: int.from_bytes(bytes(color), 'little')\n",
    }),
    airio: outgrowing(
      python('airio', 'airio', requires(git('clu', '#egg=clu'), 'grain==0.2.0', git('seqio', '#egg=seqio'))),
    ),
    clu,
    optax: outgrowing(python('optax', 'optax')),
    'orbax-checkpoint': outgrowing(
      { folder: 'checkpoint/orbax', module: 'orbax', files: { 'checkpoint/setup.py': setup('orbax-checkpoint') } },
      'checkpoint/setup.py',
    ),
    seqio: outgrowing(
      python('seqio', 'seqio', '', {
        'seqio/__init__.py':
          'class ByteVocabulary:\n    encode_tf = lambda self, text: [3 + x for x in text.encode()]\n',
      }),
    ),
    ...Object.fromEntries(['dllogger', 'fiddle', 'jestimator'].map((name) => [name, python(name, name)])),
  };
}
