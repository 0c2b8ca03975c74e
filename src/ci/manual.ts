import { shellCommand } from '../base/shell.js';
import type { Flavor } from '../config/project/project.js';
import { jobId, testJobId } from './job-ids.js';
import { download, expression, minutesFor, upload, whenTrue, type JobBuilder, type Yaml } from './job-builder.js';

const IS_TRIAL = "inputs.ACTION == 'trial'";
const RECORDS = '--records "$RUNNER_TEMP/run/records"';

const text = (description: string): Yaml => ({ description, type: 'string', default: '' });
const toggle = (description: string): Yaml => ({ description, type: 'boolean', default: false });
const inputs = (...names: string[]): Yaml =>
  Object.fromEntries(names.map((name) => [name, expression(`inputs.${name}`)]));

/** Verifies, promotes or rolls back a named image, or tries one flavor on another base or with other patches. */
export function manualWorkflow(builder: JobBuilder): Yaml {
  const flavors = [...builder.project.flavors.values()];
  const dispatch = {
    ACTION: {
      description: 'What to do',
      type: 'choice',
      required: true,
      options: ['verify', 'promote', 'rollback', 'trial'],
    },
    FLAVOR: { description: 'The flavor', type: 'choice', required: true, options: flavors.map(({ name }) => name) },
    IMAGE: text('A tag, digest or reference: the one to verify, to promote, or to roll back to'),
    REASON: text('Why, for the history'),
    FORCE: toggle('verify: although a pass stands. promote: without the evidence'),
    MOVING: toggle('rollback: take the moving tags along'),
    BASE_IMAGE: text("trial: build on this image in place of the flavor's parent"),
    PATCHES: text('trial: NAME=patch,patch for each source, with spaces between them'),
  };
  return {
    name: 'imgbuild by hand',
    'run-name': `${expression('inputs.ACTION')} ${expression('inputs.FLAVOR')} ${expression('inputs.IMAGE')}`,
    on: { workflow_dispatch: { inputs: dispatch } },
    permissions: {},
    defaults: builder.defaults,
    jobs: { ...releaseJobs(builder), ...Object.fromEntries(flavors.flatMap((flavor) => flavorJobs(builder, flavor))) },
  };
}

function releaseJobs(builder: JobBuilder): Yaml {
  const env = {
    ...inputs('FLAVOR', 'IMAGE', 'REASON'),
    FORCE: whenTrue('inputs.FORCE'),
    MOVING: whenTrue('inputs.MOVING'),
  };
  const writer = (action: string, flags: string): Yaml =>
    builder.job({
      name: action,
      if: `inputs.ACTION == '${action}'`,
      packages: 'write',
      exclusiveWhen: 'true',
      steps: [{ name: action, env, run: `imgbuild ${action} "$FLAVOR" \${REASON:+"--reason=$REASON"} ${flags}` }],
    });
  return {
    // The tag is resolved once, so that every cell tests the same digest.
    resolve: builder.job({
      name: 'resolve the image',
      if: "inputs.ACTION == 'verify'",
      packages: 'read',
      extra: { outputs: { ref: expression('steps.image.outputs.ref') } },
      steps: [
        {
          name: 'Resolve',
          id: 'image',
          env: inputs('FLAVOR', 'IMAGE'),
          run: 'imgbuild inspect "--flavor=$FLAVOR" -- ${IMAGE:+"$IMAGE"}',
        },
      ],
    }),
    promote: writer('promote', '${IMAGE:+"--image=$IMAGE"} ${FORCE:+--force}'),
    rollback: writer('rollback', '${IMAGE:+"--to=$IMAGE"} ${MOVING:+--moving}'),
  };
}

/** A trial builds in mock staging, and hands its records to the same jobs that verify a named image. */
function flavorJobs(builder: JobBuilder, flavor: Flavor): [string, Yaml][] {
  const isChosen = `inputs.FLAVOR == '${flavor.name}'`;
  const trialId = (arch: string): string => jobId('trial', flavor.name, arch);
  const trials = flavor.arch.map((arch): [string, Yaml] => {
    const command = shellCommand(['imgbuild', 'flavor', flavor.name, '--arch', arch, '--mock', '--verbose']);
    const run = `${command} "--base-image=$BASE_IMAGE" "--patches=$PATCHES" ${RECORDS}`;
    const job = builder.job({
      name: `trial ${flavor.name} ${arch}`,
      if: `${IS_TRIAL} && ${isChosen}`,
      runsOn: builder.runnerFor(flavor, arch, flavor.runner),
      packages: 'write',
      extra: { 'timeout-minutes': minutesFor(flavor.timeout && 2 * flavor.timeout) },
      steps: [{ name: 'Build', env: inputs('BASE_IMAGE', 'PATCHES'), run }, upload(trialId(arch), 'run')],
    });
    return [trialId(arch), job];
  });
  const env = {
    IMAGE: expression('needs.resolve.outputs.ref'),
    TRIAL: whenTrue(IS_TRIAL),
    FORCE: whenTrue('inputs.FORCE'),
  };
  const flags = `\${IMAGE:+"--image=$IMAGE"} \${TRIAL:+--mock} \${FORCE:+--force} ${RECORDS}`;
  const tests = flavor.tests.flatMap((suite) =>
    suite.arch.map((arch): [string, Yaml] => {
      const outline = {
        needs: ['resolve', trialId(arch)],
        if: `!cancelled() && ${isChosen} && contains(needs.*.result, 'success')`,
        steps: [{ if: expression(IS_TRIAL), ...download(trialId(arch)) }],
      };
      return [testJobId(flavor.name, suite.name, arch), builder.suiteJob(flavor, suite, arch, outline, flags, env)];
    }),
  );
  return [...trials, ...tests];
}
