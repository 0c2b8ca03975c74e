import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { pushBase, repositoriesAt } from '../support/family.js';
import { Repo, startGitDaemon } from '../support/git.js';
import { startGithub, type FakeGithub } from '../support/github.js';
import { withStatus } from '../support/project.js';
import { startRegistry, type Registry } from '../support/registry.js';
import { RegistryReader } from '../support/registry-reader.js';

const recipe = (source: string) => `ARG BASE_IMAGE
FROM \${BASE_IMAGE} AS mealkit
ARG URLREF_${source.toUpperCase()}
ADD \${URLREF_${source.toUpperCase()}} /opt/${source}

FROM mealkit AS final
RUN ! grep -r "no wheel for $(uname -m)" /opt
`;
const suite = { unit: { run: ['sh', '-c', '! grep -r "wrong answer" /opt'], network: 'none' } };
const day = (number: number) => `2026-01-0${number}`;

describe('a week of nightlies', { sequential: true }, () => {
  const [jax, maxtext] = [new Repo({ state: 'fine' }), new Repo({ state: 'fine' })];
  let registry: Registry,
    github: FakeGithub,
    project: Repo,
    origin: Repo,
    daemon: Awaited<ReturnType<typeof startGitDaemon>>;
  /** What every tag should hold, as a release's name: the day that it was first published on. */
  const expected: Record<'final' | 'mealkit', Record<string, string>> = { final: {}, mealkit: {} };
  const names = new Map<string, string>();

  beforeAll(async () => {
    [registry, github, daemon] = await Promise.all([startRegistry(), startGithub(), startGitDaemon([jax, maxtext])]);
    project = new Repo({
      'imgbuild.yaml': { build: { network: 'host' }, repositories: repositoriesAt(registry.host) },
      'manifest.yaml': {
        jax: { url: daemon.urlOf(jax), tracking_ref: 'main' },
        maxtext: { url: daemon.urlOf(maxtext), tracking_ref: 'main' },
      },
      'flavors/base.yaml': { image: await pushBase(registry.host) },
      'flavors/jax.yaml': { parent: 'base', priority: 1000, sources: 'jax', tests: suite },
      'flavors/maxtext.yaml': { parent: 'jax', sources: 'maxtext', tests: suite },
      'dockerfiles/base.Dockerfile': 'ARG BASE_IMAGE\nFROM ${BASE_IMAGE}\n',
      'dockerfiles/jax.Dockerfile': recipe('jax'),
      'dockerfiles/maxtext.Dockerfile': recipe('maxtext'),
    });
    origin = project.withOrigin();
    Object.assign(project.env!, github.env, { GITHUB_EVENT_NAME: 'schedule' });
  });
  afterAll(async () => {
    await Promise.all([registry.stop(), github.stop(), daemon.stop()]);
    for (const repo of [jax, maxtext, project, origin]) repo.remove();
  });

  const night = (number: number, code = 0, flags = '') =>
    project.json(`run --publish --bump --land --date ${day(number)} ${flags}`.trim(), code, {
      GITHUB_RUN_ID: String(number),
    });
  const landedPins = () => origin.git('show', 'main:manifest.yaml').match(/[0-9a-f]{40}/g);
  const tips = () => [jax, maxtext].map((repo) => repo.git('rev-parse', 'HEAD'));

  /** Notes that a flavor's tags go to a release: the dated one of `date`, the moving ones, and if `verified`, those too. */
  function ship(
    flavor: string,
    date: string | undefined,
    release: string,
    verified = false,
    stages: ('final' | 'mealkit')[] = ['final', 'mealkit'],
  ) {
    const tags = [...(date ? [`${flavor}-${date}`, flavor] : []), ...(verified ? [`${flavor}-latest-verified`] : [])];
    const contested = flavor === 'jax' ? [...(date ? ['latest'] : []), ...(verified ? ['latest-verified'] : [])] : [];
    for (const stage of flavor === 'base' ? (['final'] as const) : stages)
      for (const tag of [...tags, ...contested]) expected[stage][tag] = `${flavor} ${release}`;
  }

  /** Every tag is whole, has both architectures, and holds the release that it should, and there is no other. */
  async function checkEveryTag() {
    const reader = new RegistryReader(registry);
    for (const stage of ['final', 'mealkit'] as const) {
      const tags = Object.entries(await reader.wholeTags(stage)).filter(([tag]) => !tag.startsWith('sha256-'));
      const taken = new Set([...names].filter(([key]) => key.startsWith(stage)).map(([, name]) => name));
      for (const [tag, digest] of tags) {
        const { manifests } = await reader.manifest(stage, digest);
        expect(
          manifests.map(({ platform }: any) => platform.architecture).filter((arch: string) => arch !== 'unknown'),
        ).toEqual(['amd64', 'arm64']);
        if (!names.has(stage + digest))
          names.set(
            stage + digest,
            taken.has(expected[stage][tag]!) ? `another ${expected[stage][tag]}` : expected[stage][tag]!,
          );
      }
      expect(Object.fromEntries(tags.map(([tag, digest]) => [tag, names.get(stage + digest)]))).toEqual(
        expected[stage],
      );
    }
  }

  test('all green: everything is built, tested, published, promoted and landed', async () => {
    const run = await night(1);
    expect([withStatus(run.build, 'built').length, run.verify.results.length]).toEqual([10, 4]);
    expect(run.promote).toMatchObject([
      { flavor: 'base', status: 'held', reason: 'it has no suites' },
      { status: 'promoted' },
      { status: 'promoted' },
    ]);
    for (const flavor of ['base', 'jax', 'maxtext']) ship(flavor, day(1), '1', flavor !== 'base');
    await checkEveryTag();
    expect([landedPins(), project.git('status', '--porcelain'), github.issues]).toEqual([tips(), '', []]);
  });

  test('nothing changed: no build, no test, the same digests under a new dated tag', async () => {
    project.env!.DOCKER_HOST = 'unix:///nonexistent';
    const run = await night(2);
    delete project.env!.DOCKER_HOST;
    expect([withStatus(run.build, 'reused').length, run.verify.results.map(({ reused }: any) => reused)]).toEqual([
      10,
      [true, true, true, true],
    ]);
    for (const flavor of ['base', 'jax', 'maxtext']) ship(flavor, day(2), '1');
    await checkEveryTag();
  });

  test('an arm64 build is broken: that image stays as it was, and the rest goes out', async () => {
    project.git('pull');
    const landed = landedPins();
    maxtext.commit({ state: 'no wheel for aarch64' });
    const run = await night(3, 1);
    expect(withStatus(run.build, 'failed')).toEqual(['maxtext final arm64']);
    for (const flavor of ['base', 'jax']) ship(flavor, day(3), '1');
    ship('maxtext', day(3), '3', false, ['mealkit']);
    await checkEveryTag();
    expect([landedPins(), github.pulls.length, github.issues[0]?.body]).toEqual([
      landed,
      1,
      expect.stringContaining('maxtext final arm64 failed'),
    ]);
  });

  test('a test is broken: the dated tag goes out, latest-verified stays, the issue says why, and no pin lands', async () => {
    const landed = landedPins();
    const bad = maxtext.commit({ state: 'wrong answer' });
    await night(4, 1);
    for (const flavor of ['base', 'jax']) ship(flavor, day(4), '1');
    ship('maxtext', day(4), '4');
    await checkEveryTag();
    expect([landedPins(), github.pulls.length, github.issues.length]).toEqual([landed, 1, 1]);
    expect(github.comments.at(-1)?.body).toMatch(
      new RegExp(
        `maxtext unit amd64 failed[^]*source maxtext: ${landed![1]!.slice(0, 12)} → ${bad.slice(0, 12)}[^]*imgbuild triage maxtext`,
      ),
    );
  });

  test('repaired, with a pull request running beside it that touches nothing real', async () => {
    maxtext.commit({ state: 'fine again' });
    jax.commit({ feature: 'new' });
    using pull = new Repo();
    pull.git('pull', origin.file('.git'), 'main');
    pull.commit({ 'dockerfiles/maxtext.Dockerfile': `${recipe('maxtext')}RUN echo wrong answer >/opt/proposal\n` });
    const [, proposed] = await Promise.all([
      night(5),
      pull.json(`run --publish --date ${day(5)}`, 1, { ...github.env, GITHUB_EVENT_NAME: 'pull_request' }),
    ]);
    expect([proposed.mock, withStatus(proposed.build, 'built')]).toEqual([
      true,
      ['maxtext final amd64', 'maxtext final arm64'],
    ]);
    expect(await new RegistryReader(registry).tags('mock-final')).toHaveProperty(`maxtext-${day(5)}`);
    ship('base', day(5), '1');
    for (const flavor of ['jax', 'maxtext']) ship(flavor, day(5), '5', true);
    await checkEveryTag();
    expect([landedPins(), github.issues.length, github.comments.length]).toEqual([tips(), 1, 1]);
  });

  test('a rerun keeps its pins, and a same-day hotfix needs a revision', async () => {
    maxtext.commit({ hotfix: 'urgent' });
    expect(withStatus((await night(5)).build, 'built')).toEqual([]);
    const manual = { GITHUB_EVENT_NAME: 'workflow_dispatch' };
    expect((await project.json(`run --publish --bump --fresh --date ${day(5)}`, 3, manual)).troubles[0]).toContain(
      '--revision 2',
    );
    await checkEveryTag();
    project.git('checkout', 'manifest.yaml');
    await night(5, 0, '--revision 2');
    ship('base', `${day(5)}.2`, '1');
    ship('jax', `${day(5)}.2`, '5');
    ship('maxtext', `${day(5)}.2`, '5.2', true);
    await checkEveryTag();
    expect(landedPins()).toEqual(tips());
  });

  test('a rollback, which the next night does not undo', async () => {
    await project.json('rollback maxtext');
    ship('maxtext', undefined, '5', true);
    await checkEveryTag();
    expect((await night(6)).promote[2]).toMatchObject({
      status: 'held',
      reason: expect.stringContaining('rolled this release back'),
    });
    for (const [flavor, release] of Object.entries({ base: '1', jax: '5', maxtext: '5.2' }))
      ship(flavor, day(6), release);
    await checkEveryTag();
  });

  test('without --publish nothing real is touched, and --land needs --bump', async () => {
    maxtext.commit({ state: 'wrong answer, once more' });
    const before = [
      landedPins(),
      github.pulls.length,
      github.comments.length,
      await new RegistryReader(registry).tags('staging'),
    ];
    expect(await project.json(`run maxtext --bump --land --arch amd64 --date ${day(7)}`, 1)).toMatchObject({
      mock: true,
    });
    await checkEveryTag();
    expect([
      landedPins(),
      github.pulls.length,
      github.comments.length,
      await new RegistryReader(registry).tags('staging'),
    ]).toEqual(before);
    expect(project.git('status', '--porcelain')).toBe('');
    expect((await project.json('run --publish --land', 2)).error.message).toBe('--land needs --bump');
  });
});
