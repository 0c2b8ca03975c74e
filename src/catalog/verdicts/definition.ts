import pLimit from 'p-limit';
import { hashJson } from '../../base/canonical-json.js';
import { usageError } from '../../base/errors.js';
import { statIfExists } from '../../base/files/read.js';
import { filesAt, hashFile, pathInside, relativeName } from '../../base/files/tree.js';
import type { Digest } from '../../base/names/digest.js';
import { projectPath } from '../../config/project/recipes.js';
import { isProjectPath, type Suite } from '../../config/project/suite.js';

/** Tools leave these behind, and they differ from one checkout to the next. */
export function isLitter(name: string): boolean {
  return /^(\.git|\.imgbuild|__pycache__|\.pytest_cache|\.DS_Store)$/.test(name);
}

const DECISIVE = [
  'run',
  'host',
  'env',
  'passEnv',
  'mounts',
  'gpus',
  'shmSize',
  'network',
  'workdir',
  'entrypoint',
  'results',
  'timeout',
  'cases',
  'shards',
  'baseline',
  'metrics',
] as const;

/** The hashes of one project's suites. Each is worked out once, so that all steps of a run agree on it. */
export class SuiteDefinitions {
  readonly #root: string;
  readonly #hashes = new Map<Suite, Promise<Digest>>();

  constructor(root: string) {
    this.#root = root;
  }

  /**
   * A hash of all that decides what a pass means, the project's files that the suite uses included.
   * When and where it runs, and how often it is tried, are left out.
   */
  hash(suite: Suite): Promise<Digest> {
    const hash = this.#hashes.get(suite) ?? hashSuite(suite, this.#root);
    this.#hashes.set(suite, hash);
    return hash;
  }
}

async function hashSuite(suite: Suite, root: string): Promise<Digest> {
  const { host, mounts, baseline } = suite;
  const named = [
    ...(mounts ?? [])
      .filter(({ source, readOnly }) => isProjectPath(source) && readOnly !== false)
      .map(({ source }) => source),
    ...(suite.files ?? []),
    ...(baseline === undefined || baseline === 'verified' ? [] : [baseline]),
  ];
  const files = new Set<string>();
  for (const name of named) {
    if (!(await statIfExists(projectPath(root, name)))) {
      const hint = 'Create it. Paths are relative to the project.';
      throw usageError('missing-file', `the suite ${suite.name} uses ${name}, which does not exist`, {
        hint,
        location: suite.location,
      });
    }
    for (const file of await filesAt(projectPath(root, name), isLitter)) files.add(file);
  }
  // Any word of a host command may be one of the project's scripts, also inside `sh -c "…"` or `--config=…`.
  for (const word of host?.flatMap((argument) => [argument, ...argument.split(/[\s=;&|"']+/)]) ?? []) {
    const file = word.length < 255 ? pathInside(root, word) : undefined;
    if (file && (await statIfExists(file).catch(() => undefined))?.isFile()) files.add(file);
  }
  const contents = await pLimit(16).map([...files].sort(), async (file) => [
    relativeName(root, file),
    await hashFile(file),
  ]);
  const { nodes, tasksPerNode, gpusPerNode, runtime, args } = suite.slurm ?? {};
  const slurm = suite.slurm && { nodes, tasksPerNode, gpusPerNode, runtime, args };
  return hashJson({ ...Object.fromEntries(DECISIVE.map((key) => [key, suite[key]])), slurm, contents });
}
