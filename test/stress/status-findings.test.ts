import { expect, it, onTestFinished } from 'vitest';
import * as imgbuild from '../../src/index.js';
import { testEnv } from '../support/cli.js';
import { seedNights, type Nights, type NightsOptions } from '../support/nights.js';

const INDEX = 'application/vnd.oci.image.index.v1+json';

async function seed(options: Partial<NightsOptions> = {}) {
  const nights = await seedNights({ nights: 4, ...options });
  onTestFinished(() => nights.stop());
  const common = { cwd: nights.project.path, env: testEnv() };
  return {
    ...nights,
    common,
    jax: async (more: object = {}) => (await imgbuild.status({ ...common, flavors: ['jax'], ...more })).flavors[0]!,
    report: (...flavors: string[]) => imgbuild.report({ ...common, flavors, nights: 2 }),
  };
}

function address({ registry }: Pick<Nights, 'registry'>, repository: string, reference: string): string {
  return `http://${registry.proxy.host}/v2/${repository}/manifests/${reference}`;
}

async function readIndex(url: string): Promise<any> {
  return (await fetch(url, { headers: { accept: INDEX } })).json();
}

async function writeIndex(url: string, index: object): Promise<void> {
  const response = await fetch(url, { method: 'PUT', headers: { 'content-type': INDEX }, body: JSON.stringify(index) });
  expect(response.status).toBe(201);
}

it('says that the base has moved, in the check, the dashboard and the summary', async () => {
  const site = await seed();
  expect((await site.report('jax')).markdown).toContain('✅ Passing');
  const base = address(site, 'cuda', 'base');
  await writeIndex(base, { ...(await readIndex(base)), annotations: { patched: 'yes' } });

  const shown = await site.project.imgbuild('status', { DOCKER_HOST: 'unix:///nonexistent' });
  expect(shown).toMatchObject({ code: 0, stderr: '' });
  expect(shown.stdout).toMatch(/^FLAVOR +NEWEST +VERIFIED +STABLE +STATE\n/);
  expect(shown.stdout).toContain('every flavor: stale: base image moved');
  const { flavors } = await site.project.json('status jax --check', 1);
  expect(flavors).toMatchObject([
    { flavor: 'jax', stale: ['base image moved'], latest: { tag: `jax-${site.date(0)}` } },
  ]);

  const report = await site.report('jax');
  expect(report.ok).toBe(true);
  expect(report.markdown).toMatch(/Out of date: 1 flavor[^]*stale: base image moved/);
  expect(site.project.read('.imgbuild/report/index.html')).not.toContain('Passing');
});

it("counts a source that the release was built without, and a child gets its parent's", async () => {
  const site = await seed();
  const pin = { url: 'https://127.0.0.1/xla.git', mode: 'git-clone', latest_verified_commit: 'a'.repeat(40) };
  site.project.write({
    'manifest.yaml': { xla: { ...pin, tracking_ref: 'main' } },
    'flavors/jax.yaml': { parent: 'base', priority: 1000, sources: ['xla'] },
  });
  const { flavors } = await imgbuild.status({ ...site.common, flavors: ['base', 'jax', 'pax'] });
  expect(flavors.map(({ stale }) => stale)).toEqual([[], ['pin of xla moved'], ['pin of xla moved']]);
});

it('finds a lost image and a mirror that lags, but accepts the same images in another form', async () => {
  const site = await seed();
  const { host } = site.registry.proxy;
  const index = await readIndex(address(site, 'mirror', 'jax'));
  const images = index.manifests.filter(({ platform }: any) => platform.os === 'linux');
  await writeIndex(address(site, 'mirror', 'jax'), { ...index, manifests: images });
  expect(await site.jax()).toMatchObject({ ok: true, problems: [] });

  await writeIndex(address(site, 'mirror', 'jax-stable'), index);
  await fetch(address(site, 'final', images[1].digest), { method: 'DELETE' });
  const { ok, problems } = await site.jax();
  expect(ok).toBe(false);
  expect(problems).toEqual([
    `${host}/final:jax-${site.date(0)} has lost linux/arm64`,
    `${host}/final:jax has lost linux/arm64`,
    `${host}/final:jax-latest-verified has lost linux/arm64`,
    expect.stringMatching(/mirror:jax-stable points at \S+, but the main repository has/),
  ]);
});

it.each(['mirror', 'staging', 'cuda'])('gives the cause when it cannot read %s, and shows the rest', async (name) => {
  const site = await seed();
  site.registry.proxy.fail({ repository: name }, 403, Infinity);
  const status = await site.jax();
  expect(status).toMatchObject({ ok: false, stale: [], problems: [], ready: false });
  expect(status.verified?.tag).toBe(`jax-${site.date(0)}`);
  expect(status.unknown.join()).toContain(`/${name}`);
});

it('shows the other flavors when one cannot be read', async () => {
  const site = await seed();
  site.registry.proxy.fail(({ tag }) => tag?.startsWith('gemma') === true, 403, Infinity);
  const { code, stdout } = await site.project.imgbuild('status --check');
  expect(code).toBe(1);
  expect(stdout).toMatch(/^gemma +unknown +unknown +unknown +unknown$/m);
  expect(stdout).toMatch(new RegExp(`^pax +pax-${site.date(0)} `, 'm'));
  expect(stdout).toContain('The check failed for 1 flavor.');
});

it("gives promote's own refusals, and --max-age counts a verified release that is stuck", async () => {
  const site = await seed({
    fails: (flavor, ago) => flavor === 'jax' && ago < 3,
    rollsBack: (flavor, ago) => flavor === 'base' && ago === 0,
  });
  const { ok, flavors } = await imgbuild.status({ ...site.common, flavors: ['base', 'jax', 'maxtext'] });
  expect(ok).toBe(true);
  expect(flavors.map(({ held }) => held[0]?.code)).toEqual(['rolled-back', 'suite-failed', 'parent-failed']);
  for (const { flavor, held } of flavors)
    expect(held).toMatchObject(
      (await imgbuild.promote({ ...site.common, flavor, dryRun: true })).refusals.map(({ code, message }) => ({
        code,
        message,
      })),
    );
  expect((await site.jax({ maxAge: '2d' })).problems).toEqual(['the verified release is too old: 3d']);
  await expect(site.jax({ maxAge: '2' })).rejects.toThrow('is not a duration');
});

it('does not show a child green whose parent has failed, also where that only warns', async () => {
  const site = await seed({ fails: (flavor, ago) => flavor === 'jax' && ago === 0, settings: { promote: {} } });
  const { flavors } = await site.report('jax', 'maxtext');
  expect(flavors[1]).toMatchObject({
    status: 'blocked',
    parentFailures: ['its parent jax failed unit on amd64, arm64'],
    releases: { ready: true, held: [], warnings: ['its parent jax failed unit on amd64, arm64'] },
  });
  expect(site.project.read('.imgbuild/report/index.html')).toContain('class="note">parent failed');

  expect((await imgbuild.promote({ ...site.common, flavor: 'maxtext' })).moved).toBe(true);
  const [after] = (await imgbuild.status({ ...site.common, flavors: ['maxtext'] })).flavors;
  expect(after).toMatchObject({ ok: true, ready: false, verified: { tag: `maxtext-${site.date(0)}` } });
});

it('shows a release that failed during its soak as held, also once a newer one is verified', async () => {
  const site = await seed({ failsLater: (flavor, ago) => flavor === 'jax' && ago === 1 });
  const { flavors } = await imgbuild.status({ ...site.common, flavors: ['jax', 'maxtext'] });
  expect(flavors.map(({ channels }) => channels[0]!.held.map(({ code }) => code))).toEqual([
    ['soaking', 'suite-failed'],
    ['soaking', 'parent-failed'],
  ]);
});

it('fails the check for a tag that is gone from the main repository', async () => {
  const site = await seed();
  const tags = ['jax', 'jax-latest-verified', 'jax-stable'];
  site.registry.proxy.fail(({ repository, tag = '' }) => repository === 'final' && tags.includes(tag), 404, Infinity);
  const { ok, problems } = await site.jax();
  expect(ok).toBe(false);
  expect(problems.map((text) => text.replace(`${site.registry.proxy.host}/`, ''))).toEqual([
    'mirror:jax is in this mirror, but not in the main repository',
    'final:jax-latest-verified is missing, although a release was promoted to it',
    'mirror:jax-latest-verified is in this mirror, but not in the main repository',
    'final:jax-stable is missing, although a release was promoted to it',
    'mirror:jax-stable is in this mirror, but not in the main repository',
  ]);
});
