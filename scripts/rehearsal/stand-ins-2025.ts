// The stand-ins for the flavors that stay in January 2025.
import { lines, python, requires, setup, type StandIn } from './stand-in.js';

const FROM_FILE = "install_requires=open('requirements.in').read().splitlines()";

const PACK_LINGVO = `#!/bin/sh -e
test -d bazel-bin
work=$(mktemp -d)
cp -r lingvo pip_package/setup.py "$work"
cd "$work"
python3 -c 'import tensorflow'
python3 setup.py --quiet bdist_wheel --dist-dir "$1"
`;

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
  return {
    levanter: python('levanter', 'levanter', requires('haliax', 'jax'), {}, 'src'),
    haliax: python('haliax', 'haliax', '', {}, 'src'),
    t5x: python(
      't5x',
      't5x',
      `${requires(...t5xNeeds, 'tensorflow-cpu')},
       extras_require={'gpu': ['fasttext==0.9.2', 'pysimdjson==5.0.2', '${git('dllogger')}']}`,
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
        ),
        'paxml/train.py': '',
      },
    ),
    praxis: python('praxis', 'praxis', FROM_FILE, {
      'requirements.in': lines(...paxPins, git('fiddle'), 'numpy<2', 'sentencepiece==0.1.99'),
      'praxis/layers.py': '',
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
        'lingvo/core/ops.py': '',
      },
    },
    gemma: python('gemma', 'gemma', requires('jax', 'flax'), { 'gemma/gm.py': '' }),
    'big-vision': {
      folder: 'big_vision',
      module: 'big_vision',
      files: {
        'big_vision/requirements.txt': lines(`git+${server}/flaxformer`, 'tensorflow-cpu', 'tfds-nightly'),
        'big_vision/models/vit.py': '',
      },
    },
    'common-loop-utils': python('clu', 'clu', requires('flax')),
    flaxformer: python('flaxformer', 'flaxformer', requires('flax')),
    panopticapi: python('panopticapi', 'panopticapi'),
    airio: python('airio', 'airio', requires(git('seqio', '#egg=seqio'))),
    'orbax-checkpoint': {
      folder: 'checkpoint/orbax',
      module: 'orbax',
      files: { 'checkpoint/setup.py': setup('orbax-checkpoint') },
    },
    ...Object.fromEntries(
      ['clu', 'dllogger', 'fiddle', 'jestimator', 'optax', 'seqio'].map((name) => [name, python(name, name)]),
    ),
  };
}
