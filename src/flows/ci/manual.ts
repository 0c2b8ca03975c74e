import { shellCommand } from '../../base/shell.js';
import type { Flavor } from '../../model/project/project.js';
import { jobId, testJobId } from './job-ids.js';
import { expression, minutesFor, whenTrue, type Parts, type Yaml } from './parts.js';

const text = (description: string): Yaml => ({ description, type: 'string', default: '' });
const toggle = (description: string): Yaml => ({ description, type: 'boolean', default: false });
const inputs = (...names: string[]): Yaml =>
  Object.fromEntries(names.map((name) => [name, expression(`inputs.${name}`)]));

/** Verifies, promotes or rolls back a named image, or tries one flavor on another base or with other patches. */
export function manualWorkflow(parts: Parts): Yaml {
  const flavors = [...parts.project.flavors.values()];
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
    defaults: parts.defaults,
    jobs: { ...releaseJobs(parts), ...Object.fromEntries(flavors.flatMap((flavor) => flavorJobs(parts, flavor))) },
  };
}

function releaseJobs(parts: Parts): Yaml {
  const env = {
    ...inputs('FLAVOR', 'IMAGE', 'REASON'),
    FORCE: whenTrue('inputs.FORCE'),
    MOVING: whenTrue('inputs.MOVING'),
  };
  const writer = (action: string, flags: string): Yaml =>
    parts.job({
      ...{ name: action, if: `inputs.ACTION == '${action}'`, packages: 'write', exclusiveWhen: 'true' },
      steps: [{ name: action, env, run: `imgbuild ${action} "$FLAVOR" \${REASON:+"--reason=$REASON"} ${flags}` }],
    });
  return {
    // The tag is resolved once, so that every cell tests the same digest.
    resolve: parts.job({
      ...{
        name: 'resolve the image',
        if: "inputs.ACTION == 'verify'",
        packages: 'read',
        extra: { outputs: { ref: expression('steps.image.outputs.ref') } },
      },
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

function flavorJobs(parts: Parts, flavor: Flavor): [string, Yaml][] {
  const isChosen = `inputs.FLAVOR == '${flavor.name}'`;
  const env = { IMAGE: expression('needs.resolve.outputs.ref'), FORCE: whenTrue('inputs.FORCE') };
  const tests = flavor.tests.flatMap((suite) =>
    suite.arch.map((arch): [string, Yaml] => [
      testJobId(flavor.name, suite.name, arch),
      parts.suiteJob(
        flavor,
        suite,
        arch,
        { needs: ['resolve'], if: isChosen, steps: [] },
        '"--image=$IMAGE" ${FORCE:+--force}',
        env,
      ),
    ]),
  );
  const trials = flavor.arch.map((arch): [string, Yaml] => {
    const command = shellCommand([
      'imgbuild',
      'run',
      flavor.name,
      '--arch',
      arch,
      '--only',
      'build,verify',
      '--fresh',
      '--verbose',
    ]);
    const steps = [
      {
        name: 'Build and test',
        env: inputs('BASE_IMAGE', 'PATCHES'),
        run: `${command} "--base-image=$BASE_IMAGE" "--patches=$PATCHES"`,
      },
    ];
    const outline = {
      name: `trial ${flavor.name} ${arch}`,
      if: `inputs.ACTION == 'trial' && ${isChosen}`,
      runsOn: parts.runnerFor(flavor, arch),
    };
    return [
      jobId('trial', flavor.name, arch),
      parts.job({
        ...outline,
        packages: 'write',
        extra: { 'timeout-minutes': minutesFor(flavor.timeout && 2 * flavor.timeout) },
        steps,
      }),
    ];
  });
  return [...tests, ...trials];
}
