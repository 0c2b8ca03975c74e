import { existsSync, mkdirSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { digestOf } from '../../../src/base/names/digest.js';
import { writeReport } from '../../../src/report/report.js';
import * as imgbuild from '../../../src/index.js';
import { inWorkspace } from '../../../src/run/workspace.js';
import { TITLE } from '../../../src/oci/artifact.js';
import { encodeManifest } from '../../../src/oci/manifest.js';
import { fingerprintOf } from '../../../src/build/fingerprint/inputs.js';
import { Label } from '../../../src/catalog/labels.js';
import { storeInputs } from '../../../src/catalog/staged-images.js';
import { writeLock } from '../../../src/run/lock.js';
import { testEnv } from '../../support/cli.js';
import { pushImage } from '../../support/images.js';
import { startProxy } from '../../support/proxy.js';
import { startRegistry } from '../../support/registry.js';
import { ARCHS, Site, useSites } from '../../support/project-fixture.js';
import { completed, DAY1, DAY2, DAY3, Desk, PASSING, writing } from '../../support/release-fixture.js';

const newSite = useSites();
const FAILING = { host: ['false'] };

function report(site: Site, options: imgbuild.ReportOptions = {}) {
  return imgbuild.report({ cwd: site.folder.path, env: testEnv(site.folder.env), ...options });
}

function jaxOf({ flavors }: imgbuild.ReportResult) {
  return flavors.find(({ name }) => name === 'jax')!;
}

async function lockOf(site: Site, wanted: string[], date = DAY1): Promise<string> {
  const run = { id: date, startedAt: `${date}T01:00:00Z` };
  await writeLock(site.folder.file('lock.json'), {
    version: 1,
    run,
    date,
    wanted,
    mock: false,
    pins: {},
    images: {},
    baseImages: {},
  });
  return 'lock.json';
}

describe('the gate', () => {
  it('exits with 1 after writing everything, and writes to no registry', async () => {
    const site = await newSite();
    const desk = new Desk(
      site,
      writing(`${completed('good')} && echo '{"state":"FAILED","exitcode":"1"}' >bad-status.json`),
    );
    await site.build('jax');
    await desk.verify({ arch: ['amd64'] });
    site.record('base', 'amd64', { status: 'failed', reason: 'the compiler crashed' });
    site.record('base', 'arm64', { status: 'pending' });
    const env = { GITHUB_STEP_SUMMARY: site.folder.file('step.md'), GITHUB_REPOSITORY: 'a/b', GITHUB_RUN_ID: '42' };
    site.proxy.clearLog();
    const result = await site.folder.json(
      ['report', '--out', 'out', '--needs', '{"x":{"result":"cancelled"}}'],
      1,
      env,
    );

    expect(result.problems).toEqual([
      'base amd64 build failed',
      'base arm64 build was cancelled',
      'jax amd64 suite unit failed',
      'job x was cancelled',
    ]);
    expect(site.proxy.requests({ isWrite: true })).toEqual([]);
    const badges = readdirSync(site.folder.file('out/badges')).map((name) => {
      const { message, color } = JSON.parse(site.folder.read(`out/badges/${name}`));
      return `${name} ${message} ${color}`;
    });
    expect(badges.sort()).toEqual([
      'badge-base-build-amd64.json fail red',
      'badge-base-build-arm64.json fail red',
      'badge-jax-build-amd64.json pass brightgreen',
      'badge-jax-build-arm64.json pass brightgreen',
      'badge-jax-unit-test-amd64.json 1/2 passed yellow',
      'badge-jax-unit-test-arm64.json n/a lightgrey',
      'badge-overall.json failing red',
      `badge-workflow-metadata.json ${DAY1}: run #42 bisque`,
    ]);
    expect(JSON.parse(site.folder.read('out/sitrep.json'))).toMatchObject({ version: 1, ok: false, date: DAY1 });
    expect(site.folder.read('out/summary.md')).toContain('the compiler crashed');
    expect(site.folder.read('step.md').trim()).toBe(site.folder.read('out/summary.md').trim());
    expect(result.files.filter((file: string) => !existsSync(join(result.folder, file)))).toEqual([]);
  });

  it('accepts optional suites, experimental flavors and work that was not asked for', async () => {
    const site = await newSite();
    const desk = new Desk(site, { ...PASSING, extra: { ...FAILING, required: false } });
    site.folder.write({ 'flavors/base.yaml': { image: 'scratch', experimental: true } });
    await site.build('jax');
    await desk.verify({ suites: ['extra'] });
    site.record('base', 'amd64', { status: 'failed' });
    site.record('jax', 'arm64', { status: 'pending', wanted: false });
    const result = await report(site);
    expect(result).toMatchObject({ ok: true, problems: [] });
    expect(jaxOf(result).suites.map(({ status }) => status)).toEqual(['skipped', 'skipped', 'failed', 'skipped']);
    expect(result.markdown).toMatch(/extra\*\* failed \(not required\)/);
  });

  it('under a lock misses planned builds and suites, but not those with "when"', async () => {
    const site = await newSite();
    const desk = new Desk(site, { ...PASSING, nightly: { ...FAILING, when: { events: ['schedule'] } } });
    await site.build('jax', { date: DAY2 });
    await site.build('base', { date: DAY1 });
    await desk.verify({ arch: ['amd64'] });
    const lock = await lockOf(site, ['base final amd64', 'jax final amd64', 'jax final arm64'], DAY2);
    expect((await report(site)).ok).toBe(true);
    expect((await report(site, { lock })).problems).toEqual([
      'base amd64 build was cancelled',
      'jax arm64 suite unit was cancelled',
    ]);
    expect((await report(site, { lock, records: 'none', flavors: ['jax'] })).problems).toHaveLength(2);
    await expect(report(site, { records: 'none' })).rejects.toMatchObject({ kind: 'usage' });
  });

  it('sees what was written since its workspace last listed the tags', async () => {
    const site = await newSite();
    const desk = new Desk(site, { unit: FAILING });
    await site.build('jax');
    await inWorkspace({ cwd: site.folder.path, env: testEnv(site.folder.env) }, async (workspace) => {
      expect((await writeReport(workspace, {})).ok).toBe(true);
      await Promise.all([site.publish(), desk.verify()]);
      expect(jaxOf(await writeReport(workspace, {}))).toMatchObject({ status: 'failed', nights: [{ date: DAY1 }] });
    });
  });

  it('fails when verdicts cannot be read, and only warns when tags cannot', async () => {
    const site = await newSite();
    const desk = new Desk(site);
    await desk.release();
    await desk.verify();
    site.proxy.fail({ kind: 'tags', repository: `${site.path}/final` }, 403, Infinity);
    expect(await report(site, { flavors: ['jax'] })).toMatchObject({
      ok: true,
      warnings: [expect.stringContaining('the tags of jax')],
    });
    site.proxy.fail({ kind: 'tags' }, 403, Infinity);
    expect((await report(site)).problems).toEqual(ARCHS.map((arch) => `jax ${arch} suite unit failed`));
  });
});

describe('kept results', () => {
  it('lie apart by date, suite, flavor, architecture and cell, without those of an earlier try', async () => {
    const site = await newSite();
    const script = 'mkdir tb && echo "$IMGBUILD_ARCH $MODE" >"tb/events.$TRY" && echo said';
    const desk = new Desk(site, writing(script, { matrix: { MODE: ['a/b', 'c'] }, passEnv: ['TRY'] }));
    await site.build('jax');
    for (const TRY of ['first', 'second']) {
      await desk.verify({ force: true, env: { TRY } });
      await report(site, { out: 'out' });
    }
    const base = `out/results/${DAY1}/unit/jax`;
    const files = readdirSync(site.folder.file(base), { recursive: true, encoding: 'utf8' }).filter((name) =>
      /events/.test(name),
    );
    expect(files.map((name) => site.folder.read(`${base}/${name}`).trim()).sort()).toEqual([
      'amd64 a/b',
      'amd64 c',
      'arm64 a/b',
      'arm64 c',
    ]);
    expect(files).toContain('arm64/MODE=c/tb/events.second');
    expect(site.folder.read(`out/logs/${DAY1}/unit/jax/arm64/MODE=c/output.log`)).toContain('said');
  });

  it('stay inside the folder, whatever a verdict calls them', async () => {
    const site = await newSite();
    const desk = new Desk(site, writing('echo x >kept', { arch: ['amd64'] }));
    await site.build('jax');
    await desk.verify();
    const [tag] = (await site.staging.listTags()).filter((name) => name.startsWith('verdict-'));
    const { body } = (await site.staging.getManifest(tag!))!;
    const stray = { ...body.layers![1]!, annotations: { [TITLE]: 'results/../../../../../../stray' } };
    await site.staging.putManifest(encodeManifest({ ...body, layers: [...body.layers!, stray] }), { tag: tag! });
    expect((await report(site, { out: 'out' })).warnings).toEqual([expect.stringContaining('leads out')]);
    expect(existsSync(site.folder.file('stray'))).toBe(false);
  });
});

describe('with no records', () => {
  it('reports on the moving tags, with what each tag points at and the trends', async () => {
    const site = await newSite();
    const script = `${completed('train')} && echo "{\\"loss\\": [9, $LOSS]}" >train_metrics.json`;
    const desk = new Desk(
      site,
      writing(script, { arch: ['amd64'], passEnv: ['LOSS'], metrics: { loss: { max: 10 } } }),
      { untested: ['arm64'] },
    );
    const digests: string[] = [];
    for (const [date, LOSS] of [
      [DAY1, '1.25'],
      [DAY2, '2.25'],
      [DAY3, '30.25'],
    ] as const) {
      digests.push(await desk.release(date));
      await desk.verify({ env: { LOSS } });
      if (date === DAY2) await desk.promote();
    }
    rmSync(site.folder.file('.imgbuild'), { recursive: true });
    const result = await report(site);

    expect(result).toMatchObject({ source: 'tags', problems: ['jax amd64 suite unit failed'] });
    expect(result.files).toContain(`results/${DAY3}/unit/jax/amd64/train_metrics.json`);
    const { tags, nights } = jaxOf(result);
    expect(tags.find(({ tag }) => tag === 'latest')).toMatchObject({
      digest: digests[2],
      release: `jax-${DAY3}`,
      archs: ARCHS,
    });
    expect(tags.find(({ tag }) => tag === 'latest-verified')).toMatchObject({
      digest: digests[1],
      release: `jax-${DAY2}`,
    });
    expect(nights.map(({ images }) => images[0]!.suites[0]!.metrics[0]!.value)).toEqual([1.25, 2.25, 30.25]);
    expect(jaxOf(await report(site, { date: DAY2, nights: 1 })).nights.map(({ tag }) => tag)).toEqual([`jax-${DAY2}`]);
  });

  it("takes build times from staging, a mealkit's included", async () => {
    const site = await newSite();
    const staged = async (stage: string, seconds: number) => {
      const inputs = { stage: digestOf(stage) };
      await storeInputs(site.staging, { flavor: 'jax', stage, arch: 'amd64' }, { inputs, seconds }, DAY1);
      return { [Label.fingerprint]: fingerprintOf(inputs) };
    };
    const mealkit = await site.push({ labels: await staged('mealkit', 100) });
    const labels = { ...(await staged('final', 20)), [Label.mealkit]: mealkit.digest };
    await pushImage(site.open('final'), { labels, tag: `jax-${DAY1}` });
    expect(jaxOf(await report(site)).nights).toMatchObject([{ images: [{ buildSeconds: 120 }] }]);
  });

  it('finds the newest of 5,000 tags through a paged list, and reads no others', async () => {
    const registry = await startRegistry();
    onTestFinished(() => registry.stop());
    const site = new Site(registry, await startProxy(registry.host, { pageSize: 1000 }));
    onTestFinished(() => site.proxy.stop().then(() => site.folder.remove()));
    await new Desk(site).release();
    const dates = Array.from({ length: 5000 }, (_, days) =>
      new Date(Date.parse(DAY1) - days * 86_400_000).toISOString().slice(0, 10),
    );
    // Straight into the registry's storage: 5,000 pushes would take a minute.
    const tags = join(registry.dataDir, 'docker/registry/v2/repositories', site.path, 'final/_manifests/tags');
    for (const date of dates.slice(1)) {
      mkdirSync(join(tags, `jax-${date}`));
      symlinkSync(join(tags, `jax-${DAY1}/current`), join(tags, `jax-${date}/current`));
    }
    rmSync(site.folder.file('.imgbuild'), { recursive: true });
    site.proxy.clearLog();
    const { nights } = jaxOf(await report(site));
    expect(nights.map(({ date }) => date)).toEqual(dates.slice(0, 30).reverse());
    expect(site.proxy.requests({ kind: 'tags', repository: `${site.path}/final` })).toHaveLength(6);
    expect(site.proxy.requests().length).toBeLessThan(80);
  });
});
