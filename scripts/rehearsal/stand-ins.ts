// The stand-ins for JAX and for the flavors that follow it.
import { lines, python, requires, setup, type StandIn } from './stand-in.js';

/** Before 0.5, JAX needs the system's compiler and numbers its wheels by another setting. */
const isOldJax = (version: string): boolean => version.startsWith('0.4.');

const buildJax = (version: string): string => `
import argparse, os, runpy, shutil, subprocess, tempfile

old, cuda = ${isOldJax(version) ? 'True' : 'False'}, not os.environ['CPU_ONLY']
parser = argparse.ArgumentParser(allow_abbrev=False)
parser.add_argument('command', choices=['build'])
for flag in 'wheels', 'local_xla_path', 'output_path':
    parser.add_argument('--' + flag, required=True)
for flag in 'cuda_major_version', 'cuda_compute_capabilities':
    parser.add_argument('--' + flag, required=cuda)
parser.add_argument('--bazel_options', action='append')
args = parser.parse_args()

assert ('cuda' in args.wheels) == cuda, args
assert '--disk_cache=/var/cache/bazel' in args.bazel_options, args
assert open('.bazelversion').read().strip() in subprocess.check_output(['bazel', '--version'], text=True)
env = dict(option.split('=')[1:] for option in args.bazel_options if option.startswith('--repo_env='))
if cuda:
    assert old or args.cuda_compute_capabilities == 'sm_75,sm_90,compute_120', args
    for name, file in [('CUDA', 'lib/stubs'), ('CUDNN', 'include/cudnn.h'), ('CUDNN', 'lib/libcudnn.so.9'),
                       ('NCCL', 'include/nccl.h'), *([] if old else [('NVSHMEM', 'lib/libnvshmem_host.so')])]:
        os.stat(env[f'LOCAL_{name}_PATH'] + '/' + file)
open('.jax_configure.bazelrc', 'w').close()

released = os.getenv('JAXLIB_RELEASE') if old else env.get('ML_WHEEL_TYPE') == 'release'
version = runpy.run_path('jax/version.py')['_version'] + ('' if released else '.dev0+selfbuilt')
work = tempfile.mkdtemp()
shutil.copytree(args.local_xla_path + '/xla', work + '/jaxlib')
wheels = args.wheels.replace('cuda', f'cuda{args.cuda_major_version}').split(',')
subprocess.check_call(['make-wheel', args.output_path, *(f'{wheel}={version}' for wheel in wheels)], cwd=work)
`;

const SET_UP_JAX = `
import os, runpy
from setuptools import setup

about = runpy.run_path('jax/version.py')
setup(name='jax', version=about['_version'] + ('' if os.getenv('JAX_RELEASE') else '.dev1'), packages=['jax'],
      install_requires=['jaxlib>={_minimum_jaxlib_version},<={_version}'.format(**about), 'numpy'],
      extras_require={'k8s': ['kubernetes']})
`;

// An array is a number or a list of numbers.
const JAX = `
from collections import namedtuple
import jaxlib
from jax import numpy, random

Array = float
ShapeDtypeStruct = namedtuple('ShapeDtypeStruct', 'shape dtype')
jit = lambda function: function
grad = lambda function: lambda x: (function(x + 1e-6) - function(x - 1e-6)) / 2e-6
eval_shape = lambda function, *args: function(*args)
`;

const LINEN = `
from types import SimpleNamespace

initializers = SimpleNamespace(ones=lambda: 1.0)

class Dense:
    def __init__(self, features, kernel_init):
        self.weights = [kernel_init()] * features

    def __call__(self, inputs):
        return [weight * sum(inputs) for weight in self.weights]

    def init_with_output(self, key, inputs):
        return self(inputs), self.weights
`;

const NNX = `
from flax.linen import Dense

Rngs = int
Linear = lambda inputs, outputs, kernel_init, rngs: Dense(outputs, kernel_init)
`;

const EQUINOX = `
import jax

class Module:
    def __init__(self, weight):
        self.weight = weight

def filter_grad(function):
    def gradient(model, *args):
        return type(model)(jax.grad(lambda weight: function(type(model)(weight), *args))(model.weight))
    return gradient

filter_jit = jax.jit
`;

const CHECK_ENGINE_BUILD = `
import os
from importlib.metadata import version
import jax

assert os.environ['NVTE_FRAMEWORK'] == 'jax' and int(os.environ['MAX_JOBS']) > 0
version('pybind11')
`;
const ENGINE_BINDING = "registrations = lambda: {'te_fused_attn_forward': 0}\n";

function jax(version: string): StandIn {
  const plugins = [12, 13].flatMap((major) => [`jax-cuda${major}-plugin`, `jax-cuda${major}-pjrt`]);
  return {
    folder: 'jax',
    module: 'jax',
    files: {
      '.bazelversion': isOldJax(version) ? '6.5.0\n' : '7.7.0\n',
      '.bazelrc': isOldJax(version) ? '' : 'common:clang_local --config=clang\n',
      'build/build.py': buildJax(version),
      'setup.py': SET_UP_JAX,
      'jax/__init__.py': JAX,
      'jax/numpy.py': 'array = lambda value: value\n',
      'jax/random.py': 'key = int\n',
      'jax/version.py': `_version = _minimum_jaxlib_version = '${version}'\n`,
    },
    atTip: { 'jax/version.py': "_version = '99.0'\n" },
    released: { wheels: ['jax', 'jaxlib', ...plugins] },
  };
}

function transformerEngine(version: string): StandIn {
  const frontend = version.startsWith('1.') ? [] : ['nvidia-cudnn-frontend'];
  const module = `${version.startsWith('1.') ? 'transformer_engine.' : ''}transformer_engine_jax`;
  const compiled = { [`${module.replace('.', '/')}/__init__.py`]: ENGINE_BINDING };
  const checks = lines(
    CHECK_ENGINE_BUILD,
    "assert all(arch.isdigit() for arch in os.environ['NVTE_CUDA_ARCHS'].split(';'))",
    ...frontend.map((name) => `version('${name}')`),
  );
  const source = python('transformer_engine', 'transformer_engine', '', {
    'setup.py':
      checks + setup('transformer_engine', requires('jax', 'flax', ...frontend)).replace("'1.0'", `'${version}'`),
    'build_tools/VERSION.txt': `${version}\n`,
    'transformer_engine/jax/__init__.py': `import ${module}\n`,
    ...compiled,
  });
  if (version.includes('.dev')) return source;

  const binding = {
    'setup.py': CHECK_ENGINE_BUILD + setup('transformer_engine_jax').replace("'1.0'", `'${version}'`),
    ...compiled,
  };
  const wheels = ['transformer-engine', 'transformer-engine-cu12', 'transformer-engine-cu13'];
  return { ...source, released: { wheels, sdists: { transformer_engine_jax: binding } } };
}

/** By the names that Dockerfiles know them by. `version` is that of the manifest entry's release. */
export function standIns(version = '1.0'): Record<string, StandIn> {
  const maxtextLists = 'src/dependencies/requirements';
  return {
    jax: jax(version),
    xla: { folder: 'xla', module: 'jaxlib', files: {} },
    flax: python('flax', 'flax', requires('jax', 'optax', 'orbax-checkpoint'), {
      'flax/linen.py': LINEN,
      'flax/nnx.py': NNX,
    }),
    'transformer-engine': transformerEngine(version),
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
        'src/maxtext/utils/max_utils.py': 'l2norm_pytree = lambda tree: sum(x * x for (x,) in tree.values()) ** 0.5\n',
      },
      'src',
    ),
    equinox: python('equinox', 'equinox', requires('jax'), { 'equinox/__init__.py': EQUINOX }),
    'jax-triton': python('jax-triton', 'jax_triton', requires('jax', 'triton>=3.6'), {
      'jax_triton/__init__.py': 'triton_call = lambda *args, kernel, out_shape, grid: out_shape\n',
    }),
  };
}
