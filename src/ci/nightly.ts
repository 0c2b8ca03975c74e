import { unique } from '../base/collections.js';
import type { ImageId } from '../base/names/image.js';
import { shellCommand } from '../base/shell.js';
import { firstStage, lineage } from '../config/project/graph.js';
import type { Flavor } from '../config/project/project.js';
import { buildJobId, jobId, testJobId } from './job-ids.js';
import {
  download,
  expression,
  literal,
  minutesFor,
  upload,
  whenTrue,
  type JobBuilder,
  type Yaml,
} from './job-builder.js';

const DEFAULT_SCHEDULE = '30 9 * * *';
const IS_FORK =
  "github.event.pull_request.head.repo.full_name != github.repository || github.actor == 'dependabot[bot]'";
const IS_READY_PULL = "github.event_name == 'pull_request' && !github.event.pull_request.draft";
const IS_REAL = "github.event_name == 'schedule' || inputs.PUBLISH";
const LANDS = "github.event_name == 'schedule' || inputs.MERGE_BUMPED_MANIFEST";
const AFTER_PLAN = "!cancelled() && needs.plan.result == 'success'";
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
  CUDA_IMAGE: { description: "Another base image; latest means the project's own", type: 'string', default: 'latest' },
  SOURCE_OVERRIDES: { description: 'NAME=URL#REF, with commas between several', type: 'string', default: '' },
};

export function nightlyWorkflow(builder: JobBuilder): Yaml {
  const { flavors, ci } = builder.project;
  const work = Object.fromEntries(
    [...flavors.values()].flatMap((flavor) => flavor.arch.flatMap((arch) => flavorJobs(builder, flavor, arch))),
  );
  const archs = unique([...flavors.values()].flatMap(({ arch }) => arch));
  return {
    name: 'imgbuild',
    on: {
      schedule: [{ cron: ci.schedule ?? DEFAULT_SCHEDULE }],
      pull_request: { types: ['opened', 'reopened', 'synchronize', 'ready_for_review'], 'paths-ignore': ['**.md'] },
      workflow_dispatch: { inputs: INPUTS },
    },
    permissions: {},
    concurrency: {
      group: `imgbuild-${expression('github.event.pull_request.number || github.run_id')}`,
      'cancel-in-progress': expression("github.event_name == 'pull_request'"),
    },
    defaults: builder.defaults,
    jobs: {
      plan: planJob(builder),
      ...work,
      ...closingJobs(builder, Object.keys(work)),
      alert: alertJob(builder),
      ...Object.fromEntries(archs.map((arch) => forkJob(builder, arch))),
    },
  };
}

/** A suite's `when.paths` needs the commit that a pull request starts from. */
function checkoutForPaths({ project }: JobBuilder): Yaml {
  const usesPaths = [...project.flavors.values()].some(({ tests }) => tests.some(({ when }) => when?.paths));
  return usesPaths ? { 'fetch-depth': 0 } : {};
}

function planJob(builder: JobBuilder): Yaml {
  const env = {
    PUBLISH: whenTrue(IS_REAL),
    BUMP: whenTrue("github.event_name == 'schedule' || inputs.BUMP_MANIFEST"),
    LAND: whenTrue(LANDS),
    CUDA_IMAGE: expression('inputs.CUDA_IMAGE'),
    SOURCE_OVERRIDES: expression('inputs.SOURCE_OVERRIDES'),
  };
  const run = [
    'imgbuild ci plan --out "$RUNNER_TEMP/run" ${PUBLISH:+--publish} ${BUMP:+--bump} ${LAND:+--land}',
    '"--cuda-image=$CUDA_IMAGE" "--source-overrides=$SOURCE_OVERRIDES"',
  ].join(' ');
  return builder.job({
    name: 'plan',
    packages: 'read',
    checkout: checkoutForPaths(builder),
    if: `github.event_name != 'pull_request' || !(github.event.pull_request.draft || ${IS_FORK})`,
    extra: { outputs: { jobs: expression('steps.plan.outputs.jobs') } },
    steps: [{ name: 'Plan', id: 'plan', env, run }, upload('run-plan', 'run')],
  });
}

/** A job waits for the jobs of all that it is built on. Those that were reused are skipped, and count as done. */
function flavorJobs(builder: JobBuilder, flavor: Flavor, arch: string): [string, Yaml][] {
  const jobIdFor = ({ name }: Flavor, stage: ImageId['stage']): string => buildJobId({ flavor: name, stage, arch });
  const ancestors = lineage(flavor)
    .slice(0, -1)
    .map((ancestor) => jobIdFor(ancestor, firstStage(ancestor)));
  const own = flavor.stages.map((stage) => jobIdFor(flavor, stage));
  const gate = (id: string, needs: readonly string[]): { needs: string[]; if: string } => ({
    needs: ['plan', ...needs],
    if: `${AFTER_PLAN} && !contains(needs.*.result, 'failure') && !contains(needs.*.result, 'cancelled') && contains(fromJSON(needs.plan.outputs.jobs), '${id}')`,
  });
  const builds = flavor.stages.map((stage, index): [string, Yaml] => {
    const id = jobIdFor(flavor, stage);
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
      download('run-plan'),
      { name: 'Build', run: `${command} ${LOCK} --records "$RUNNER_TEMP/built/records/${id}"` },
      upload(`run-${id}`, 'built'),
    ];
    const outline = {
      name: `build ${flavor.name} ${stage} ${arch}`,
      runsOn: builder.runnerFor(flavor, arch, flavor.runner),
      extra: { 'timeout-minutes': minutesFor(flavor.timeout), 'continue-on-error': flavor.experimental || undefined },
    };
    return [
      id,
      builder.job({ ...outline, ...gate(id, [...ancestors, ...own.slice(0, index)]), packages: 'write', steps }),
    ];
  });
  const tests = flavor.tests
    .filter((suite) => suite.arch.includes(arch))
    .map((suite): [string, Yaml] => {
      const id = testJobId(flavor.name, suite.name, arch);
      const outline = {
        ...gate(id, [...ancestors, ...own]),
        steps: [download(`run-{plan,${jobIdFor(flavor, 'final')}}`)],
      };
      return [id, builder.suiteJob(flavor, suite, arch, outline, `${LOCK} ${RECORDS}`)];
    });
  return [...builds, ...tests];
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
  const prunes = Object.values(retention).some((value: unknown) => value !== undefined);
  return {
    publish: builder.job({
      name: 'publish and promote',
      needs,
      if: AFTER_PLAN,
      packages: 'write',
      exclusiveWhen: IS_REAL,
      steps: [
        download('run-*'),
        { name: 'Publish and promote', env, run: run('publish,promote') },
        ...(prunes ? [prune] : []),
      ],
    }),
    land: builder.job({
      name: 'land the pins',
      needs,
      if: `${AFTER_PLAN} && (${IS_REAL}) && (${LANDS})`,
      packages: 'read',
      permissions: { contents: 'write', 'pull-requests': 'write' },
      checkout: { 'persist-credentials': true },
      steps: [download('run-*'), { name: 'Land', env: token, run: `imgbuild bump --land ${LOCK} ${RECORDS}` }],
    }),
    report: builder.job({
      name: 'report',
      needs: [...needs, 'publish', 'land'],
      if: AFTER_PLAN,
      packages: 'read',
      permissions: { issues: 'write' },
      extra: { outputs: { outcome: expression('steps.report.outputs.outcome') } },
      steps: [
        download('run-*'),
        {
          name: 'Report',
          id: 'report',
          env: { ...env, ...token, IMGBUILD_NEEDS: expression('toJSON(needs)') },
          run: `${run('report')} --out "$RUNNER_TEMP/report"`,
        },
        upload('report', 'report'),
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
    if: "!cancelled() && github.event_name == 'schedule' && !needs.report.outputs.outcome",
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
    runsOn: first && builder.runnerFor(first, arch, builder.project.ci.runners?.fork ?? first.runner),
    checkout: checkoutForPaths(builder),
  };
  return [
    jobId('fork', arch),
    builder.job({ ...outline, packages: 'read', isUntrusted: true, steps: [{ name: 'Build and test', run }] }),
  ];
}
