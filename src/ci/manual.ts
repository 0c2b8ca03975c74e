import type { JobBuilder } from './job-builder.js';
import { expression, literal, whenTrue, type Yaml } from './syntax.js';

const IS_TRIAL = "inputs.ACTION == 'trial'";
const IS_VERIFY = "inputs.ACTION == 'verify'";
/** act works out a matrix even for a job that it skips. */
const LISTED_JOBS = `needs.resolve.result == 'success' && needs.resolve.outputs.jobs || '{"builds":[],"tests":[]}'`;
const RECORDS = '--records "$RUNNER_TEMP/run/records"';

const text = (description: string): Yaml => ({ description, type: 'string', default: '' });
const toggle = (description: string): Yaml => ({ description, type: 'boolean', default: false });
const inputs = (...names: string[]): Yaml =>
  Object.fromEntries(names.map((name) => [name, expression(`inputs.${name}`)]));

/** Verifies, promotes or rolls back a named image, makes a named release, or tries one flavor on another base or with other patches. */
export function manualWorkflow(builder: JobBuilder): Yaml {
  const flavors = [...builder.project.flavors.values()];
  const dispatch = {
    ACTION: {
      description: 'What to do',
      type: 'choice',
      required: true,
      options: ['verify', 'promote', 'rollback', 'release', 'trial'],
    },
    FLAVOR: {
      description: 'The flavor (not for release)',
      type: 'choice',
      required: true,
      options: flavors.map(({ name }) => name),
    },
    IMAGE: text('A tag, digest or reference: the one to verify, to promote, or to roll back to'),
    REASON: text('Why, for the history'),
    FORCE: toggle('verify: although a pass stands. promote: without the evidence'),
    MOVING: toggle('rollback: take the moving tags along'),
    RELEASE: text('release: its name, such as 26.01, and then any flavors (default: all)'),
    FROM: text('release: a channel or a date (default: verified)'),
    BASE_IMAGE: text("trial: build on this image in place of the flavor's parent"),
    PATCHES: text('trial: NAME=patch,patch for each source, with spaces between them'),
  };
  return {
    name: 'imgbuild by hand',
    'run-name': `${expression('inputs.ACTION')} ${expression("inputs.ACTION == 'release' && inputs.RELEASE || inputs.FLAVOR")} ${expression('inputs.IMAGE')}`,
    on: { workflow_dispatch: { inputs: dispatch } },
    permissions: {},
    defaults: builder.defaults,
    jobs: { ...releaseJobs(builder), ...testingJobs(builder) },
  };
}

function releaseJobs(builder: JobBuilder): Yaml {
  const { environment } = builder.project.ci;
  const env = {
    ...inputs('FLAVOR', 'IMAGE', 'REASON'),
    FORCE: whenTrue('inputs.FORCE'),
    MOVING: whenTrue('inputs.MOVING'),
  };
  const writer = (action: string, ...steps: Yaml[]): Yaml =>
    builder.job({
      name: action,
      if: `inputs.ACTION == '${action}'`,
      packages: 'write',
      exclusiveWhen: 'true',
      extra: { environment: environment && literal(environment) },
      steps,
    });
  const mover = (action: string, flags: string): Yaml =>
    writer(action, { name: action, env, run: `imgbuild ${action} "$FLAVOR" \${REASON:+"--reason=$REASON"} ${flags}` });
  const release = [
    'read -r name flavors <<<"$RELEASE"',
    'imgbuild release "--from=$FROM" "--notes=$RUNNER_TEMP/release-notes.md" -- "$name" ${flavors:+"$flavors"}\n',
  ];
  return {
    promote: mover('promote', '${IMAGE:+"--image=$IMAGE"} ${FORCE:+--force}'),
    rollback: mover('rollback', '${IMAGE:+"--to=$IMAGE"} ${MOVING:+--moving}'),
    release: writer(
      'release',
      { name: 'release', env: inputs('RELEASE', 'FROM'), run: release.join('\n') },
      { ...builder.upload('release-notes', 'release-notes.md'), if: undefined },
    ),
  };
}

/** A trial builds in mock staging, and hands its records to the same jobs that verify a named image. */
function testingJobs(builder: JobBuilder): Yaml {
  const matrixOf = (list: string, extra: Yaml = {}): { name: string; runsOn: string; extra: Yaml } => ({
    name: expression('matrix.name'),
    runsOn: expression('matrix.runner'),
    extra: {
      'timeout-minutes': expression('matrix.minutes'),
      ...extra,
      strategy: { 'fail-fast': false, matrix: { include: expression(`fromJSON(${LISTED_JOBS}).${list}`) } },
    },
  });
  const env = { ...inputs('FLAVOR'), ARCH: expression('matrix.arch') };
  const build = `imgbuild flavor "$FLAVOR" --arch "$ARCH" --mock --verbose "--base-image=$BASE_IMAGE" "--patches=$PATCHES" ${RECORDS}`;
  const test = [
    'read -ra flags <<<"$FLAGS"',
    'if [[ $TRIAL ]]; then image=--mock; else image=--image=$(<"$RUNNER_TEMP/run/image"); fi',
    `imgbuild verify "$FLAVOR" --arch "$ARCH" --verbose "$image" \${FORCE:+--force} ${RECORDS} "\${flags[@]@E}"\n`,
  ];
  return {
    resolve: resolveJob(builder),
    resolve_lost: builder.lostOutputJob('resolve', 'jobs'),
    trial: builder.job({
      ...matrixOf('builds'),
      needs: ['resolve'],
      if: `${IS_TRIAL} && needs.resolve.outputs.jobs`,
      packages: 'write',
      steps: [
        { name: 'Build', env: { ...env, ...inputs('BASE_IMAGE', 'PATCHES') }, run: build },
        builder.upload(expression('matrix.records'), 'run'),
      ],
    }),
    test: builder.job({
      ...matrixOf('tests', { 'continue-on-error': expression('matrix.optional') }),
      needs: ['resolve', 'trial'],
      // A trial that failed on one architecture is still tested on the others. GitHub refuses an empty matrix.
      if: `!cancelled() && needs.resolve.result == 'success' && contains(needs.resolve.outputs.jobs, '"tests":[{')`,
      packages: 'write',
      download: expression(`${IS_TRIAL} && matrix.records || 'image'`),
      steps: [
        {
          name: 'Test',
          env: {
            ...env,
            FLAGS: expression('matrix.flags'),
            TRIAL: whenTrue(IS_TRIAL),
            FORCE: whenTrue('inputs.FORCE'),
          },
          run: test.join('\n'),
        },
      ],
    }),
  };
}

/** The tag is resolved once, so that every cell tests the same digest. */
function resolveJob(builder: JobBuilder): Yaml {
  const ifVerify = { if: expression(IS_VERIFY) };
  return builder.job({
    name: 'resolve the image and its jobs',
    if: `${IS_VERIFY} || ${IS_TRIAL}`,
    packages: 'read',
    extra: { outputs: { jobs: expression('steps.jobs.outputs.jobs') } },
    steps: [
      { id: 'jobs', env: inputs('FLAVOR'), run: 'imgbuild ci jobs "$FLAVOR"' },
      {
        id: 'image',
        ...ifVerify,
        env: inputs('FLAVOR', 'IMAGE'),
        run: 'imgbuild inspect "--flavor=$FLAVOR" -- ${IMAGE:+"$IMAGE"}',
      },
      // Not a job output, which GitHub drops when the repository's owner is also a secret, as a user name often is.
      { ...ifVerify, env: { REF: expression('steps.image.outputs.ref') }, run: 'echo "$REF" >"$RUNNER_TEMP/image"' },
      { ...builder.upload('image', 'image'), ...ifVerify },
    ],
  });
}
