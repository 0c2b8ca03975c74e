// What each stand-in upstream holds: the files, entry points and awkward requirements that the recipes meet in the
// real one. Where a recipe is wrong, a stand-in's build fails or a requirement cannot be met.

export interface StandIn {
  /** The folder of its Python package, which gets REVISION and the modules that patches add. */
  readonly folder: string;
  /** What that package is imported as in an image. */
  readonly module: string;
  readonly files: Readonly<Record<string, string>>;
}

const lines = (...all: string[]) => `${all.join('\n')}\n`;
const setup = (name: string, rest = '', where = '.') =>
  lines(
    'from setuptools import find_namespace_packages, setup',
    `setup(name='${name}', version='1.0', package_dir={'': '${where}'},`,
    `      packages=find_namespace_packages('${where}', exclude=['build*', 'jaxlib*', 'pip_package']), ${rest})`,
  );
const requires = (...names: string[]) => `install_requires=[${names.map((name) => `'${name}'`).join(', ')}]`;
const FROM_FILE = "install_requires=open('requirements.in').read().splitlines()";

function python(name: string, module: string, rest = '', files: StandIn['files'] = {}, where = '.'): StandIn {
  return { folder: `${where}/${module}`, module, files: { 'setup.py': setup(name, rest, where), ...files } };
}

const BUILD_JAX = `
import argparse, os, shutil, subprocess, tempfile

parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument('command', choices=['build'])
for flag in 'wheels', 'cuda_major_version', 'cuda_compute_capabilities', 'local_xla_path', 'output_path':
    parser.add_argument('--' + flag, required=True)
parser.add_argument('--bazel_options', action='append')
args = parser.parse_args()

assert args.cuda_compute_capabilities == 'sm_75,sm_90,compute_120', args
assert '--disk_cache=/var/cache/bazel' in args.bazel_options, args
assert open('.bazelversion').read().strip() in subprocess.check_output(['bazel', '--version'], text=True)
env = dict(option.split('=')[1:] for option in args.bazel_options if option.startswith('--repo_env='))
for name, file in [('CUDA', 'lib/stubs'), ('CUDNN', 'include/cudnn.h'), ('CUDNN', 'lib/libcudnn.so.9'),
                   ('NCCL', 'include/nccl.h'), ('NVSHMEM', 'lib/libnvshmem_host.so')]:
    os.stat(env[f'LOCAL_{name}_PATH'] + '/' + file)
open('.jax_configure.bazelrc', 'w').close()

work = tempfile.mkdtemp()
shutil.copytree(args.local_xla_path + '/xla', work + '/jaxlib')
wheels = args.wheels.replace('cuda', 'cuda' + args.cuda_major_version).split(',')
subprocess.check_call(['make-wheel', args.output_path, *(w + '=1.0.dev0+selfbuilt' for w in wheels)], cwd=work)
`;

const CHECK_ENGINE_BUILD = `
import os
from importlib.metadata import version

assert (os.environ['NVTE_FRAMEWORK'], os.environ['NVTE_CUDA_ARCHS']) == ('jax', '75;90;120')
os.stat(os.environ['XLA_HOME'] + '/xla')
version('pybind11'), version('nvidia-cudnn-frontend')
`;

const PACK_LINGVO = `#!/bin/sh -e
test -d bazel-bin
work=$(mktemp -d)
cp -r lingvo pip_package/setup.py "$work"
cd "$work"
python3 -c 'import tensorflow'
python3 setup.py --quiet bdist_wheel --dist-dir "$1"
`;

/** By the manifest's names. `server` is where the stand-ins are served, for the git URLs in their requirements. */
export function standIns(server: string): Record<string, StandIn> {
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
  const maxtextLists = 'src/dependencies/requirements';
  return {
    jax: python('jax', 'jax', `${requires('jaxlib', 'numpy>=2.1')}, extras_require={'k8s': ['kubernetes']}`, {
      '.bazelversion': '7.7.0\n',
      'build/build.py': BUILD_JAX,
      'jax/__init__.py': 'import jaxlib, jax_cuda13_plugin, jax_cuda13_pjrt\njit = lambda function: function\n',
    }),
    xla: { folder: 'xla', module: 'jaxlib', files: {} },
    flax: python('flax', 'flax', requires('jax', 'optax', 'orbax-checkpoint'), { 'flax/linen.py': '' }),
    'transformer-engine': python('transformer_engine', 'transformer_engine', '', {
      'setup.py': CHECK_ENGINE_BUILD + setup('transformer_engine', requires('jax', 'flax', 'nvidia-cudnn-frontend')),
      'transformer_engine/jax.py': '',
    }),
    maxtext: python(
      'maxtext',
      'maxtext',
      '',
      {
        [`${maxtextLists}/base_requirements/requirements.txt`]: lines('cloud-accelerator-diagnostics', 'flax', 'jax'),
        [`${maxtextLists}/requirements.txt`]: lines(
          'google-jetstream @ file:///opt/stand-in/wheels/google_jetstream-99.0-py3-none-any.whl',
        ),
        'src/maxtext/__init__.py': 'import google_jetstream\n',
      },
      'src',
    ),
    equinox: python('equinox', 'equinox', requires('jax')),
    'jax-triton': python('jax-triton', 'jax_triton', requires('jax', 'triton>=3.6')),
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
