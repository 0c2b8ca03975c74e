import { unique } from '../base/collections.js';
import type { Stage } from '../base/names/image.js';
import { shellCommand } from '../base/shell.js';
import { findNeeds, listNeeds, type Part } from '../build/image-graph.js';
import type { Flavor, Project } from '../config/project/project.js';
import type { Suite } from '../config/project/suite.js';
import { buildJobId, jobId, testJobId } from './job-ids.js';
import type { JobBuilder } from './job-builder.js';
import { retestJob } from './retest-job.js';
import { buildMinutes, buildRunner, runnerFor, suiteCells, suiteMinutes } from './runners.js';
import { expression, literal, runsOn, whenTrue, type Yaml } from './syntax.js';

const DEFAULT_SCHEDULE = '30 9 * * *';
const IS_FORK =
  "github.event.pull_request.head.repo.full_name != github.repository || github.actor == 'dependabot[bot]'";
const IS_READY_PULL = "github.event_name == 'pull_request' && !github.event.pull_request.draft";
const IS_REAL = "github.event_name == 'schedule' || github.event_name == 'push' || inputs.PUBLISH";
const LANDS = "github.event_name == 'schedule' || inputs.MERGE_BUMPED_MANIFEST";
const AFTER_PLAN = "!cancelled() && needs.plan.result == 'success'";
const WITH_PLAN = `${AFTER_PLAN} && needs.plan.outputs.jobs`;
const LOCK = '--lock "$RUNNER_TEMP/run/lock.json"';
const RECORDS = '--records "$RUNNER_TEMP/run/records"';

const INPUTS = {
  PUBLISH: { description: 'Publish to the real repositories', type: 'boolean', default: false },
  BUMP_MANIFEST: { description: 'Move the source pins first', type: 'boolean', default: true },
  MERGE_BUMPED_MANIFEST: {
    description: 'Land the moved pins, if PUBLISH is set and all goes well',
    type: 'boolean',
    default: false,
  },
  SOURCE_OVERRIDES: { description: 'NAME=URL#REF, with commas between several', type: 'string', default: '' },
};

const CUDA_IMAGE = {
  description: "Another base image; latest means the project's own",
  type: 'string',
  default: 'latest',
};

export function nightlyWorkflow(builder: JobBuilder): Yaml {
  const { project } = builder;
  const { flavors, ci } = project;
  const work = Object.fromEntries(
    [...flavors.values()].flatMap((flavor) => flavor.arch.flatMap((arch) => flavorJobs(builder, flavor, arch))),
  );
  if (project.channels.size > 0) work.retest = retestJob(builder, LOCK);
  const archs = unique([...flavors.values()].flatMap(({ arch }) => arch));
  const hasPush = Boolean(ci.push?.length || ci.tags?.length);
  const unlessEmpty = (patterns?: string[]): string[] | undefined => (patterns?.length ? patterns : undefined);
  // The run that publishes last gets the highest revision, so an earlier commit must not finish after a later one.
  const branch = hasPush ? `(${IS_REAL}) && github.ref || ` : '';
  return {
    name: 'imgbuild',
    on: {
      schedule: ci.schedule === false ? undefined : [{ cron: ci.schedule ?? DEFAULT_SCHEDULE }],
      push: hasPush
        ? { branches: unlessEmpty(ci.push), tags: unlessEmpty(ci.tags), 'paths-ignore': ['**.md'] }
        : undefined,
      pull_request: { types: ['opened', 'reopened', 'synchronize', 'ready_for_review'], 'paths-ignore': ['**.md'] },
      workflow_dispatch: { inputs: { ...INPUTS, ...(isOnCuda(project) && { CUDA_IMAGE }) } },
    },
    permissions: {},
    concurrency: {
      group: `imgbuild-${expression(`${branch}github.event.pull_request.number || github.run_id`)}`,
      'cancel-in-progress': expression("github.event_name == 'pull_request'"),
    },
    defaults: builder.defaults,
    jobs: {
      plan: planJob(builder),
      plan_lost: builder.lostOutputJob('plan', 'jobs'),
      ...work,
      ...closingJobs(builder, Object.keys(work)),
      alert: ci.schedule === false ? undefined : alertJob(builder),
      ...Object.fromEntries(archs.map((arch) => forkJob(builder, arch))),
    },
  };
}

function isOnCuda({ flavors }: Project): boolean {
  return [...flavors.values()].some(({ image }) => /cuda|nvidia/i.test(image?.text ?? ''));
}

/** A suite's `when.paths` needs the commit that a pull request starts from. */
function checkoutForPaths({ project }: JobBuilder): Yaml {
  const usesPaths = [...project.flavors.values()].some(({ declaredTests }) =>
    declaredTests.some(({ when }) => when?.paths),
  );
  return usesPaths ? { 'fetch-depth': 0 } : {};
}

function planJob(builder: JobBuilder): Yaml {
  const hasCuda = isOnCuda(builder.project);
  const retests = builder.project.channels.size > 0 ? expression('steps.plan.outputs.retests') : undefined;
  const env = {
    PUBLISH: whenTrue(IS_REAL),
    BUMP: whenTrue("github.event_name == 'schedule' || inputs.BUMP_MANIFEST"),
    LAND: whenTrue(LANDS),
    CUDA_IMAGE: hasCuda ? expression('inputs.CUDA_IMAGE') : undefined,
    SOURCE_OVERRIDES: expression('inputs.SOURCE_OVERRIDES'),
  };
  const run = [
    'imgbuild ci plan --out "$RUNNER_TEMP/run" ${PUBLISH:+--publish} ${BUMP:+--bump} ${LAND:+--land}',
    ...(hasCuda ? ['"--cuda-image=$CUDA_IMAGE"'] : []),
    '"--source-overrides=$SOURCE_OVERRIDES"',
  ].join(' ');
  return builder.job({
    name: 'plan',
    packages: 'read',
    checkout: checkoutForPaths(builder),
    if: `github.event_name != 'pull_request' || !(github.event.pull_request.draft || ${IS_FORK})`,
    extra: { outputs: { jobs: expression('steps.plan.outputs.jobs'), retests } },
    steps: [{ name: 'Plan', id: 'plan', env, run }, builder.upload('run-plan', 'run')],
  });
}

/** A job waits for the jobs of all that it is made from. Those that were reused are skipped, and count as done. */
function listAwaitedJobs(flavor: Flavor, arch: string, stage: Stage): string[] {
  const awaited = new Set<string>();
  const visit = (owner: Flavor, ownArch: string, part: Part): void => {
    // The file must not depend on the variables of whoever writes it.
    for (const need of listNeeds(findNeeds(owner, ownArch, part, {}))) {
      const id = buildJobId({ ...need, flavor: need.flavor.name });
      if (!awaited.has(id)) visit(need.flavor, need.arch, { stage: need.stage });
      awaited.add(id);
    }
  };
  visit(flavor, arch, { stage });
  // A final's job exports the flavor's artifacts too.
  if (stage === 'final') for (const artifact of Object.keys(flavor.artifacts)) visit(flavor, arch, { artifact });
  return [...awaited];
}

function flavorJobs(builder: JobBuilder, flavor: Flavor, arch: string): [string, Yaml][] {
  const final = buildJobId({ flavor: flavor.name, stage: 'final', arch });
  const gate = (id: string, needs: readonly string[]): { needs: string[]; if: string } => ({
    needs: ['plan', ...needs],
    if: `!cancelled() && !contains(needs.*.result, 'failure') && !contains(needs.*.result, 'cancelled') && contains(needs.plan.outputs.jobs, '"${id}"')`,
  });
  const minutes = buildMinutes(builder.project, flavor, arch, 1);
  const builds = flavor.stages.map((stage): [string, Yaml] => {
    const id = buildJobId({ flavor: flavor.name, stage, arch });
    const command = shellCommand([
      'imgbuild',
      'flavor',
      flavor.name,
      '--arch',
      arch,
      ...(stage === 'mealkit' ? ['--stage', stage] : []),
      '--verbose',
    ]);
    const steps = [
      { 'timeout-minutes': minutes.step, run: `${command} ${LOCK} --records "$RUNNER_TEMP/built/records/${id}"` },
      builder.upload(`run-${id}`, 'built'),
    ];
    const outline = {
      name: `build ${flavor.name} ${stage} ${arch}`,
      runsOn: runsOn(buildRunner(builder.project, flavor, arch)),
      download: 'run-plan',
      extra: { 'timeout-minutes': minutes.job, 'continue-on-error': flavor.experimental || undefined },
    };
    return [
      id,
      builder.job({ ...outline, ...gate(id, listAwaitedJobs(flavor, arch, stage)), packages: 'write', steps }),
    ];
  });
  // The plan decides whether a suite is on, so that the file does not depend on the variables of whoever wrote it.
  const tests = flavor.declaredTests
    .filter((suite) => suite.arch.includes(arch))
    .map((suite): [string, Yaml] => {
      const id = testJobId(flavor.name, suite.name, arch);
      const outline = {
        ...gate(id, [...listAwaitedJobs(flavor, arch, 'final'), final]),
        download: `run-{plan,${final}}`,
      };
      return [id, suiteJob(builder, flavor, suite, arch, outline)];
    });
  return [...builds, ...tests];
}

/** One job of a matrix for each cell. */
function suiteJob(
  builder: JobBuilder,
  flavor: Flavor,
  suite: Suite,
  arch: string,
  outline: { needs: string[]; if: string; download: string },
): Yaml {
  const cells = suiteCells(builder.project, flavor, suite, arch);
  const values = cells[0]?.values ?? [];
  const hasCells = values.length > 0 || suite.shards > 1;
  const include = cells.map((cell) => ({
    cell: literal(cell.name),
    shard: cell.shard,
    runner: cell.runner.map(literal),
    ...Object.fromEntries(cell.values.map((value, index) => [`value${index}`, literal(value)])),
  }));
  const env = {
    ...Object.fromEntries(values.map((_, index) => [`CELL_${index}`, expression(`matrix.value${index}`)])),
    SHARD: expression('matrix.shard'),
  };
  const command = [
    shellCommand(['imgbuild', 'verify', flavor.name, '--suite', suite.name, '--arch', arch, '--verbose']),
    LOCK,
    RECORDS,
    ...(hasCells ? [...values.map((_, index) => `--cell "$CELL_${index}"`), '--shard "$SHARD"'] : []),
  ];
  return builder.job({
    ...outline,
    packages: 'write',
    runsOn: hasCells ? expression('matrix.runner') : runsOn(runnerFor(builder.project, flavor, arch, suite.runner)),
    name: `test ${flavor.name} ${suite.name} ${arch}${hasCells ? ` ${expression('matrix.cell')}` : ''}`,
    extra: {
      'timeout-minutes': suiteMinutes(suite),
      'continue-on-error': flavor.experimental || !suite.required || undefined,
      strategy: hasCells ? { 'fail-fast': false, matrix: { include } } : undefined,
    },
    steps: [{ env: hasCells ? env : undefined, run: command.join(' ') }],
  });
}

/** These run however the builds and tests went. */
function closingJobs(builder: JobBuilder, work: readonly string[]): Yaml {
  const { ci, retention } = builder.project;
  const needs = ['plan', ...work];
  const token = { GITHUB_TOKEN: expression('github.token') };
  const env = { PUBLISH: whenTrue(IS_REAL) };
  const run = (steps: string): string => `imgbuild run --only ${steps} ${LOCK} ${RECORDS} \${PUBLISH:+--publish}`;
  const prune = {
    name: 'Prune',
    if: expression("!cancelled() && github.event_name == 'schedule'"),
    env: token,
    run: 'imgbuild prune --yes',
  };
  const prunes = ci.schedule !== false && Object.values(retention).some((value: unknown) => value !== undefined);
  // An empty name means no environment, so only a manual start waits.
  const approval = {
    environment: ci.environment && expression(`inputs.PUBLISH && '${ci.environment.replaceAll("'", "''")}' || ''`),
  };
  return {
    publish: builder.job({
      name: 'publish and promote',
      needs,
      if: WITH_PLAN,
      packages: 'write',
      exclusiveWhen: IS_REAL,
      download: 'run-*',
      extra: approval,
      steps: [
        { name: 'Publish and promote', env, run: `${run('publish,promote')} --revision next` },
        ...(prunes ? [prune] : []),
      ],
    }),
    land: builder.job({
      name: 'land the pins',
      needs,
      if: `${WITH_PLAN} && (github.event_name == 'schedule' || inputs.PUBLISH && inputs.MERGE_BUMPED_MANIFEST)`,
      packages: 'read',
      permissions: { contents: 'write', 'pull-requests': 'write' },
      checkout: { 'persist-credentials': true },
      download: 'run-*',
      extra: approval,
      steps: [{ name: 'Land', env: token, run: `imgbuild bump --land ${LOCK} ${RECORDS}` }],
    }),
    report: builder.job({
      name: 'report',
      needs: ['plan', 'plan_lost', ...work, 'publish', 'land'],
      if: AFTER_PLAN,
      packages: 'read',
      permissions: { issues: 'write' },
      extra: { outputs: { outcome: expression('steps.report.outputs.outcome') } },
      download: 'run-*',
      steps: [
        {
          name: 'Report',
          id: 'report',
          env: { ...env, ...token, IMGBUILD_NEEDS: expression('toJSON(needs)') },
          run: `${run('report')} --out "$RUNNER_TEMP/report"`,
        },
        builder.upload('report', 'report'),
        ...(ci.afterReport === undefined
          ? []
          : [
              {
                if: expression('!cancelled()'),
                uses: literal(ci.afterReport),
                env: { IMGBUILD_REPORT: `${expression('runner.temp')}/report`, IMGBUILD_PUBLISH: env.PUBLISH },
              },
            ]),
      ],
    }),
  };
}

/** A night that ends without a report must not pass unseen. */
function alertJob(builder: JobBuilder): Yaml {
  return builder.job({
    name: 'alert',
    needs: ['plan', 'report'],
    if: "!cancelled() && github.event_name == 'schedule' && (needs.report.result == 'skipped' || !needs.report.outputs.outcome)",
    permissions: { issues: 'write' },
    steps: [{ name: 'File an issue', env: { GITHUB_TOKEN: expression('github.token') }, run: 'imgbuild ci alert' }],
  });
}

/** A fork can push nowhere, so one runner an architecture does it all. */
function forkJob(builder: JobBuilder, arch: string): [string, Yaml] {
  const flavors = [...builder.project.flavors.values()].filter((flavor) => flavor.arch.includes(arch));
  const first = flavors.find(({ runner }) => runner === undefined) ?? flavors[0];
  const run = shellCommand([
    'imgbuild',
    'run',
    '--on-disk',
    '--arch',
    arch,
    '--only',
    'build,verify,report',
    '--verbose',
  ]);
  const outline = {
    name: `fork ${arch}`,
    if: `${IS_READY_PULL} && (${IS_FORK})`,
    runsOn: first && runsOn(runnerFor(builder.project, first, arch, builder.project.ci.runners?.fork ?? first.runner)),
    checkout: checkoutForPaths(builder),
  };
  return [
    jobId('fork', arch),
    builder.job({ ...outline, packages: 'read', isUntrusted: true, steps: [{ name: 'Build and test', run }] }),
  ];
}
