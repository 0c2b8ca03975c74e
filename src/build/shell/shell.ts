import { removeOrphans } from '../../adapters/docker/container.js';
import { connectEngine, type Engine } from '../../adapters/docker/engine.js';
import { abandonedNames, ownTagSuffix } from '../../adapters/docker/image-in-use.js';
import { runAttached, type AttachedRun } from '../../adapters/docker/attached.js';
import { ensureLoaded, LOCAL_HOST } from '../../adapters/docker/load.js';
import { usageError } from '../../base/errors.js';
import { archSlug, type Arch } from '../../base/names/platform.js';
import type { Redact } from '../../base/redact.js';
import { findFlavor } from '../../config/project/graph.js';
import type { Flavor } from '../../config/project/project.js';
import { expand } from '../../config/project/variables.js';
import { readBuiltImage } from '../../run/builds.js';
import { pickLastBuild } from '../../run/last-build.js';
import { readRecords } from '../../run/records/read.js';
import type { Run } from '../../run/run.js';
import { parseStage } from '../jobs.js';
import { buildBeforeFailure, findFailure, type Failure } from './failed-image.js';

const BEST_SHELL = ['/bin/sh', '-c', 'if command -v bash >/dev/null; then exec bash; else exec /bin/sh; fi'];

export interface ShellOptions {
  readonly flavor: string;
  /** Default: bash, or else sh. */
  readonly command?: readonly string[];
  /** Start from the state just before the step that failed in the last build. */
  readonly failed?: boolean;
  /** Default: this machine's, if that was built. */
  readonly arch?: string;
  /** Default: `final`, or with `failed` the one that failed. */
  readonly stage?: string;
  /** `all`, a count, or `device=0,1`. */
  readonly gpus?: string;
  /** Default: that of builds. */
  readonly network?: string;
  /** Where the container's standard output goes in this process. Default: `stdout`. */
  readonly output?: 'stdout' | 'stderr';
  /** Called just before the container gets this process's terminal. */
  readonly onStart?: () => void;
}

export interface ShellResult {
  readonly flavor: string;
  readonly stage: string;
  readonly arch: Arch;
  readonly exitCode: number;
  /** `repository@digest`. Absent with `failed`. */
  readonly ref?: string;
  /** With `failed`. */
  readonly failedStep?: { readonly command: string; readonly missingMounts: readonly string[] };
}

export async function openShell(run: Run, options: ShellOptions): Promise<ShellResult> {
  const flavor = findFlavor(run.project, options.flavor);
  if (options.gpus !== undefined && !/^(all|\d+|device=\S+)$/.test(options.gpus))
    throw usageError('invalid-option', `cannot read --gpus ${options.gpus}`, {
      hint: 'Give all, a count, or device=0,1.',
    });
  return options.failed ? openBeforeFailure(run, flavor, options) : openBuilt(run, flavor, options);
}

async function openBuilt(run: Run, flavor: Flavor, options: ShellOptions): Promise<ShellResult> {
  const { project, context } = run;
  const stage = parseStage(options.stage ?? 'final');
  if (!flavor.stages.includes(stage)) throw usageError('invalid-option', `${flavor.name} has no ${stage} image`);
  const { ref, arch } = pickLastBuild(await readRecords(run.recordsFolder), flavor, stage, options.arch);
  const built = await readBuiltImage(run, { ref, arch });
  const engine = await connectEngine(context);
  const repository = `${LOCAL_HOST}/shell/${flavor.name}/${archSlug(arch)}`;
  const image = await ensureLoaded(engine, { image: built, repository, label: `${flavor.name} ${arch}` }, context);
  const network = project.build.network && expand(project.build.network, context.env).trim().toLowerCase();
  const exitCode = await attach(run, engine, { image, arch, network, env: {} }, options);
  return { flavor: flavor.name, stage, arch, ref, exitCode };
}

async function openBeforeFailure(run: Run, flavor: Flavor, options: ShellOptions): Promise<ShellResult> {
  const found = await findFailure(run, flavor, options);
  const { product, step, cut } = found;
  const engine = await connectEngine(run.context);
  const repository = `${LOCAL_HOST}/failed`;
  const image = `${repository}:step${await ownTagSuffix()}`;
  try {
    const { env, redact } = await buildBeforeFailure(run, engine, found, image);
    const failedStep = announce(run, found, redact);
    const network = cut.network === 'default' ? step.network : (cut.network ?? step.network);
    const exitCode = await attach(run, engine, { image, arch: product.arch, network, env }, options);
    return { ...product, exitCode, failedStep };
  } finally {
    const listed = await engine.client.listImages({ filters: { reference: [repository] } }).catch(() => []);
    const names = listed.flatMap(({ RepoTags }) => RepoTags ?? []).filter((tag) => tag.startsWith(`${repository}:`));
    await Promise.allSettled(
      [image, ...(await abandonedNames(names))].map((tag) => engine.client.getImage(tag).remove()),
    );
  }
}

function announce({ context }: Run, { product, cut }: Failure, redact: Redact): ShellResult['failedStep'] {
  const { keyword, rest, heredocs } = cut.step;
  const command = redact([`${keyword} ${rest}`, ...heredocs].join('\n'));
  const missingMounts = cut.mounts.map((mount) => redact(mount));
  const indent = (lines: readonly string[]): string[] => lines.map((line) => `    ${line}`);
  const lines = [
    `This is ${product.flavor} ${product.stage} ${product.arch}, just before the step that failed:`,
    ...indent(command.split('\n')),
    ...(missingMounts.length > 0
      ? [
          'Its mounts are not here, so the files, caches and secrets that they bring are missing:',
          ...indent(missingMounts),
        ]
      : []),
  ];
  context.emit({ type: 'notice', message: lines.join('\n') });
  return { command, missingMounts };
}

async function attach(
  { context }: Run,
  engine: Engine,
  container: Pick<AttachedRun, 'image' | 'arch' | 'network' | 'env'>,
  { command = [], gpus, network = container.network, output = 'stdout', onStart }: ShellOptions,
): Promise<number> {
  await removeOrphans(engine);
  onStart?.();
  const run = { ...container, command: command.length > 0 ? command : BEST_SHELL, gpus, network, output, mounts: [] };
  return runAttached(engine, run, context);
}
