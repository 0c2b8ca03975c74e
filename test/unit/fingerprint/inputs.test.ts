import { describe, expect, test } from 'vitest';
import { runContext } from '../../../src/base/events.js';
import { parseReference } from '../../../src/base/names/reference.js';
import { Stores } from '../../../src/oci/stores.js';
import { findDependencies } from '../../../src/build/dockerfile/dependencies.js';
import { explainChange } from '../../../src/build/fingerprint/inputs.js';
import { parseDockerfile } from '../../../src/config/dockerfile/dockerfile.js';
import { PriorityQueue } from '../../../src/build/queue.js';
import { run } from '../../support/cli.js';
import { pushImage } from '../../support/images.js';
import type { Files } from '../../support/project.js';
import { DOCKERFILE, flavor, manifest, START, Subject } from './subject.js';

const BODY = `ARG GLOBAL=1
ARG IDLE=1
ARG BASE_IMAGE
FROM scratch AS unreached
ARG ELSEWHERE
FROM \${BASE_IMAGE}
ARG GLOBAL PYTHON CACHE BUILD_DATE
COPY a d /x/
COPY --from=sources pins.json /
RUN --mount=type=secret,id=token <<EOF
# body
EOF
`;
const KEYS = { sources: ['jax'], args: { PYTHON: '3.12' } };
const edited = (from: string, to: string): Files => ({ [DOCKERFILE]: BODY.replace(from, to) });
const withKeys = (keys: object): Files => flavor({ ...KEYS, ...keys });
const standard = (keys: object = {}) => new Subject(BODY, { ...withKeys(keys), ...manifest('1') });

describe('a change', () => {
  const patch = { ...manifest('1', { patches: { fix: 'file://fix.patch' } }), 'fix.patch': 'diff' };
  test.each<[string, Files]>([
    ['dockerfiles/a changed', { 'dockerfiles/a': 'new' }],
    [
      'dockerfiles/d/1 added, dockerfiles/d/2 added, dockerfiles/d/3 added, 2 more',
      Object.fromEntries([1, 2, 3, 4, 5].map((name) => [`dockerfiles/d/${name}`, ''])),
    ],
    [`${DOCKERFILE} changed`, edited('/x/', '/y/')],
    [`${DOCKERFILE} changed`, edited('# body', '# another')],
    [`${DOCKERFILE} changed`, edited('GLOBAL=1', 'GLOBAL=2')],
    ['source jax 1111111 → 2222222', manifest('2')],
    ['source jax changed', manifest('1', { url: 'https://git.example/fork.git' })],
    ['source xla added', withKeys({ sources: ['jax', 'xla'] })],
    [
      'source old added',
      {
        ...withKeys({ sources: ['jax', 'old'] }),
        'manifest.yaml': {
          ...(manifest('1')['manifest.yaml'] as object),
          old: { url: 'https://git.example/xla.git', latest_verified_commit: 'e'.repeat(40), as: 'xla' },
        },
      },
    ],
    ['name of jax added', manifest('1', { as: 'core' })],
    ['patches of jax added', patch],
    ['arg PYTHON 3.12 → 3.13', withKeys({ args: { PYTHON: '3.13' } })],
    ['arg SOURCE_DATE_EPOCH added', withKeys({ args: { ...KEYS.args, SOURCE_DATE_EPOCH: '1' } })],
    ['label team added', withKeys({ labels: { team: 'x' } })],
    ['secret token added', withKeys({ secrets: { token: { env: 'TOKEN' } } })],
    ['refresh added', withKeys({ refresh: 'daily' })],
  ])('is explained as: %s', async (reason, files) => {
    using subject = standard();
    const before = await subject.inputs();
    expect(await subject.isRebuiltBy(files)).toBe(true);
    expect(explainChange(before, await subject.inputs())).toBe(reason);
  });

  test.each<[string, Files]>([
    ['a comment', edited('COPY a', '# note\n\nCOPY a')],
    ['a stage that is not reached', edited('ARG ELSEWHERE', 'COPY . /')],
    ['a global arg that is not used', edited('IDLE=1', 'IDLE=2')],
    ['an arg of another stage', withKeys({ args: { ...KEYS.args, ELSEWHERE: '1' } })],
    ['a volatile arg', withKeys({ volatileArgs: { CACHE: 'x' } })],
    ['another flavor’s source', { 'manifest.yaml': { jax: (manifest('1')['manifest.yaml'] as any).jax } }],
    ['priority and timeout', withKeys({ priority: 1, timeout: '1h' })],
  ])('to %s rebuilds nothing', async (_what, files) => {
    using subject = standard();
    expect(await subject.isRebuiltBy(files)).toBe(false);
  });

  test('to the order of the sources, which pins.json keeps, rebuilds', async () => {
    using subject = standard({ sources: ['jax', 'xla'] });
    expect(await subject.isRebuiltBy(withKeys({ sources: ['xla', 'jax'] }))).toBe(true);
  });

  test('to the tag of the base, or of any other image that is read, rebuilds', async () => {
    const contexts = { tool: 'oci-layout://images:tool', idle: 'oci-layout://images:idle' };
    using subject = new Subject(`${START}\nCOPY --from=tool / /`, flavor({ image: 'oci:images:base', contexts }));
    const store = new Stores(runContext(), {}).open(parseReference('oci:images', subject.path).repository);
    for (const tag of ['base', 'tool', 'idle']) await pushImage(store, { tag });
    const move = (tag: string) => subject.isRebuiltBy(() => pushImage(store, { tag, layers: ['new'] }));
    expect([await move('base'), await move('tool'), await move('idle')]).toEqual([true, true, false]);
  });
});

test('the date, the commit, the checkout’s path and secrets’ values are left out', async () => {
  const keys = { secrets: { token: { env: 'TOKEN' } }, volatileArgs: { CACHE: '${TOKEN}' } };
  using here = standard(keys);
  using there = standard(keys);
  const git = (...args: string[]) =>
    run('git', ['-c', 'user.name=t', '-c', 'user.email=t@t', ...args], { cwd: there.path });
  await git('init');
  await git('commit', '--allow-empty', '-m', 'Start');
  expect(await there.fingerprint({ date: '2027-05-05', env: { TOKEN: '2' } })).toBe(
    await here.fingerprint({ env: { TOKEN: '1' } }),
  );
});

test('an arg from the environment counts by its value alone', async () => {
  using subject = standard({ args: { PYTHON: '${PY:-3.12}' } });
  const unset = await subject.fingerprint();
  expect(await subject.fingerprint({ env: { PY: '3.12' } })).toBe(unset);
  expect(await subject.fingerprint({ env: { PY: '3.13' } })).not.toBe(unset);
});

test('no secret is among the stored inputs', async () => {
  const url = 'https://user:hunter2@git.example/x.git';
  using subject = new Subject(`${BODY}ARG URLREF_JAX INDEX\nCOPY --from=repo / /\nADD ${url} /`, {
    ...manifest('1', { url }),
    ...withKeys({
      args: { PYTHON: 'x${TOKEN}', INDEX: url },
      volatileArgs: { CACHE: 'hunter2' },
      secrets: { token: { env: 'TOKEN' } },
      contexts: { repo: url },
    }),
  });
  const inputs = await subject.inputs({ env: { TOKEN: 'hunter2' } });
  expect(Object.keys(inputs)).toEqual(expect.arrayContaining(['arg PYTHON', 'arg INDEX', 'context repo']));
  expect(JSON.stringify(inputs)).not.toContain('hunter2');
});

test.each([
  ['daily', '2026-01-05', '2026-01-06', true],
  ['weekly', '2025-12-29', '2026-01-04', false],
  ['weekly', '2026-01-04', '2026-01-05', true],
  ['never', '2026-01-04', '2027-01-05', false],
])('with refresh %s, going from %s to %s rebuilds: %s', async (refresh, from, to, rebuilds) => {
  using subject = standard({ refresh });
  expect((await subject.fingerprint({ date: from })) !== (await subject.fingerprint({ date: to }))).toBe(rebuilds);
});

test('a base’s ONBUILD triggers make every file and arg count, and the images that they name', () => {
  const dockerfile = parseDockerfile('FROM scratch', 'Dockerfile');
  const query = { dockerfile, target: dockerfile.stages[0], arch: 'amd64', args: { A: '1' }, contexts: [] } as const;
  const { paths, stageArgs, images } = findDependencies({ ...query, triggers: ['COPY --from=tools:1 /x /x'] });
  expect([[...paths.get('')!], [...stageArgs], [...images]]).toEqual([['.'], ['A'], ['tools:1']]);
});

test.each<[string, object, RegExp?]>([
  ['ADD https://files.example/x /', {}, /app.Dockerfile:3: this ADD can change/],
  ['ADD git@git.example:x.git#main /', {}, /this ADD can change/],
  ['ADD ${URL:-https://files.example/x} /', {}, /this ADD can change/],
  ['ADD --checksum=sha256:00 https://files.example/x /', {}, undefined],
  ['ARG URLREF_JAX\nADD --keep-git-dir=true ${URLREF_JAX} /', { sources: ['jax'] }, undefined],
  ['COPY --from=repo / /', { contexts: { repo: 'https://git.example/x.git#main' } }, /context "repo" can change/],
  ['COPY manifest.yaml /', { context: '.' }, /copies the whole source manifest/],
  ['COPY .imgbuild /', { context: '.' }, /add it to .dockerignore/],
  ['ARG BUILDARCH\nRUN --mount=from=$BUILDARCH,dst=/m x', {}, /cannot be worked out/],
])('%j with %j warns of %s', async (body, keys, warning) => {
  using subject = new Subject(`${START}\n${body}`, { ...flavor(keys), ...manifest('1'), '.imgbuild/x': '' });
  expect(await subject.warnings()).toEqual(warning ? [expect.stringMatching(warning)] : []);
});

test('the queue starts the most urgent task, also one that the last task unblocked', async () => {
  const [queue, order] = [new PriorityQueue(1), [] as number[]];
  const add = (urgency: number) => queue.run(urgency, () => Promise.resolve(order.push(urgency)));
  await Promise.all([add(1), add(4).then(() => add(3)), add(2)]);
  expect(order).toEqual([4, 3, 2, 1]);
});
