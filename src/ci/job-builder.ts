import { usageError } from '../base/errors.js';
import { shellCommand } from '../base/shell.js';
import type { Runner } from '../config/project/ci-keys.js';
import type { Flavor, Project } from '../config/project/project.js';
import type { Suite } from '../config/project/suite.js';

const HOSTED_RUNNERS: Readonly<Record<string, string>> = { amd64: 'ubuntu-24.04', arm64: 'ubuntu-24.04-arm' };
const MAX_MATRIX_JOBS = 256;

export type Yaml = Readonly<Record<string, unknown>>;
export type Permissions = Readonly<Record<string, string>>;

export const expression = (text: string): string => `\${{ ${text} }}`;

/** Text from the project's files, which GitHub must not take for an expression. */
export const literal = (text: string): string => text.replaceAll('${{', expression("'${{'"));

/** A variable that is empty when the condition does not hold, for `${NAME:+--flag}`. */
export const whenTrue = (condition: string): string => expression(`(${condition}) && 'true' || ''`);

/** Merged into one folder, so no two artifacts may hold the same path. */
export const download = (pattern: string): Yaml => ({
  uses: 'actions/download-artifact@v7',
  with: { pattern, 'merge-multiple': true, path: `${expression('runner.temp')}/run` },
});

export const upload = (name: string, folder: string): Yaml => ({
  if: expression('!cancelled()'),
  uses: 'actions/upload-artifact@v6',
  with: { name, path: `${expression('runner.temp')}/${folder}`, overwrite: true },
});

export interface JobOutline {
  readonly name: string;
  readonly runsOn?: string | readonly string[];
  readonly needs?: readonly string[];
  readonly if?: string;
  /** Without it, the job uses no registry, and so gets no login, secrets or set-up. */
  readonly packages?: 'read' | 'write';
  readonly permissions?: Permissions;
  /** It writes real tags, or deletes them, when this expression holds. */
  readonly exclusiveWhen?: string;
  readonly checkout?: Yaml;
  /** A fork's run has no secrets, so logging in would fail. */
  readonly isUntrusted?: boolean;
  readonly extra?: Yaml;
  readonly steps: readonly Yaml[];
}

/** The pieces that both workflows are made of. */
export class JobBuilder {
  readonly project: Project;
  /** The project's folder within the repository. */
  readonly #folder: string;
  readonly #usesGhcr: boolean;

  constructor(project: Project, folder: string) {
    this.project = project;
    this.#folder = folder;
    const targets = [...project.flavors.values()].flatMap(({ targets: { mealkit, final } }) => [...mealkit, ...final]);
    const repositories = [project.staging, ...targets.map(({ repository }) => repository)];
    this.#usesGhcr =
      repositories.some((repository) => repository.kind === 'registry' && repository.host === 'ghcr.io') ||
      project.build.cache?.text.startsWith('ghcr.io/') === true;
  }

  get defaults(): Yaml {
    return { run: { shell: 'bash', 'working-directory': literal(this.#folder) || undefined } };
  }

  job({
    name,
    runsOn,
    needs,
    packages,
    permissions,
    exclusiveWhen,
    checkout,
    isUntrusted,
    extra,
    steps,
    ...outline
  }: JobOutline): Yaml {
    const { ci } = this.project;
    const isTrusted = packages !== undefined && !isUntrusted;
    const secrets = isTrusted ? (ci.secrets ?? []) : [];
    const logsIn = this.#usesGhcr && isTrusted;
    const setup = { uses: ci.setup, env: isUntrusted && { IMGBUILD_FORK: 'true' } };
    const own: Permissions = { contents: 'read', ...(logsIn && { packages }), ...permissions };
    const added = Object.entries(isTrusted ? (ci.permissions ?? {}) : {}).filter(([scope]) => own[scope] !== 'write');
    const group =
      exclusiveWhen === 'true'
        ? 'imgbuild-release'
        : expression(`(${exclusiveWhen ?? ''}) && 'imgbuild-release' || format('imgbuild-mock-{0}', github.run_id)`);
    return {
      name,
      needs,
      if: outline.if && expression(outline.if),
      'runs-on': runsOn ?? this.#labels(ci.runners?.default) ?? HOSTED_RUNNERS.amd64,
      permissions: { ...own, ...Object.fromEntries(added) },
      concurrency: exclusiveWhen && { group, 'cancel-in-progress': false, queue: ci.queue ? 'max' : undefined },
      env:
        secrets.length > 0
          ? Object.fromEntries(secrets.map((secret) => [secret, expression(`secrets.${secret}`)]))
          : undefined,
      ...extra,
      steps: [
        { uses: 'actions/checkout@v5', with: { 'persist-credentials': false, ...checkout } },
        { uses: 'actions/setup-node@v5', with: { 'node-version': 22, 'package-manager-cache': false } },
        // Before the rest, which may need what it provides: Docker, or a login to an npm registry.
        ...(ci.setup === undefined || packages === undefined ? [] : [setup]),
        ci.install === undefined
          ? { name: 'Install imgbuild', run: 'npm ci\necho "$PWD/node_modules/.bin" >>"$GITHUB_PATH"\n' }
          : { name: 'Install imgbuild', env: { PACKAGE: literal(ci.install) }, run: 'npm install --global "$PACKAGE"' },
        ...(logsIn
          ? [
              {
                name: 'Log in to GHCR',
                env: { TOKEN: expression('github.token') },
                run: 'docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"',
              },
            ]
          : []),
        ...steps,
      ],
    };
  }

  /** `own` is a flavor's, a suite's or the forks' runner. Else it is the project's for the architecture. */
  runnerFor(flavor: Flavor, arch: string, own: Runner | undefined): string | string[] {
    const { amd64, arm64 } = this.project.ci.runners ?? {};
    const forArch = (runner: Runner | Record<string, string[] | undefined> | undefined): string[] | undefined =>
      Array.isArray(runner) ? runner : runner?.[arch];
    const labels = this.#labels(forArch(own) ?? forArch({ amd64, arm64 })) ?? HOSTED_RUNNERS[arch];
    if (labels !== undefined) return labels;
    throw usageError('no-runner', `${flavor.name} has no runner for ${arch}`, {
      hint: 'Give it a "runner".',
      location: flavor.locate('arch'),
    });
  }

  /** One job of a matrix for each cell. `flags` name the image to test. */
  suiteJob(
    flavor: Flavor,
    suite: Suite,
    arch: string,
    outline: Pick<JobOutline, 'needs' | 'if' | 'steps'>,
    flags: string,
    env: Yaml = {},
  ): Yaml {
    if (suite.cells.length > MAX_MATRIX_JOBS) {
      throw usageError(
        'too-many-cells',
        `the suite ${suite.name} has ${suite.cells.length} cells, and GitHub runs at most ${MAX_MATRIX_JOBS}`,
        { location: suite.location },
      );
    }
    const runner = this.runnerFor(flavor, arch, suite.runner);
    const keys = Object.keys(suite.cells[0]?.matrix ?? {});
    const hasCells = keys.length > 0 || suite.shards > 1;
    const include = suite.cells.map(({ name, matrix, shard }) => ({
      cell: literal(name),
      shard,
      runner: [runner]
        .flat()
        .map((label) => label.replace(/\{\{\s*(\w+)\s*\}\}/g, (whole, key: string) => literal(matrix[key] ?? whole))),
      ...Object.fromEntries(keys.map((key, index) => [`value${index}`, literal(`${key}=${matrix[key] ?? ''}`)])),
    }));
    const cellEnv = {
      ...Object.fromEntries(keys.map((_, index) => [`CELL_${index}`, expression(`matrix.value${index}`)])),
      SHARD: expression('matrix.shard'),
    };
    const cellFlags = [...keys.map((_, index) => `--cell "$CELL_${index}"`), '--shard "$SHARD"'];
    const command = [
      shellCommand(['imgbuild', 'verify', flavor.name, '--suite', suite.name, '--arch', arch, '--verbose']),
      flags,
      ...(hasCells ? cellFlags : []),
    ];
    return this.job({
      ...outline,
      packages: 'write',
      runsOn: hasCells ? expression('matrix.runner') : runner,
      name: `test ${flavor.name} ${suite.name} ${arch}${hasCells ? ` ${expression('matrix.cell')}` : ''}`,
      extra: {
        'timeout-minutes': minutesFor(suite.timeout && suite.timeout * (1 + (suite.retries ?? 0))),
        'continue-on-error': flavor.experimental || !suite.required || undefined,
        strategy: hasCells ? { 'fail-fast': false, matrix: { include } } : undefined,
      },
      steps: [
        ...outline.steps,
        {
          name: 'Test',
          env: hasCells || Object.keys(env).length > 0 ? { ...env, ...(hasCells && cellEnv) } : undefined,
          run: command.join(' '),
        },
      ],
    });
  }

  #labels(labels: readonly string[] | undefined): string | string[] | undefined {
    return labels?.length === 1 ? literal(labels[0] ?? '') : labels?.map(literal);
  }
}

/** With an hour to spare for pulling, so that imgbuild's own time-out comes first. */
export function minutesFor(seconds: number | undefined): number | undefined {
  return seconds && Math.ceil(seconds / 60) + 60;
}
