import { existsSync, mkdirSync, readdirSync, rmSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import { hashContent } from '../../../src/base/names/digest.js';
import { hashInputs } from '../../../src/build/fingerprint/inputs.js';
import { storeInputs } from '../../../src/build/fingerprint/stored-inputs.js';
import { Label } from '../../../src/catalog/labels.js';
import * as imgbuild from '../../../src/index.js';
import { TITLE } from '../../../src/oci/artifact.js';
import { encodeManifest } from '../../../src/oci/manifest.js';
import { writeReport } from '../../../src/report/report.js';
import { writeLock } from '../../../src/run/lock.js';
import { withRun } from '../../../src/run/run.js';
import { testEnv } from '../../support/cli.js';
import { call } from '../../support/in-process.js';
import { pushImage } from '../../support/images.js';
import { ARCHS, ProjectFixture, useProjectFixtures } from '../../support/project-fixture.js';
import { startProxy } from '../../support/proxy.js';
import { startRegistry } from '../../support/registry.js';
import { completed, DAY1, DAY2, DAY3, PASSING, ReleaseFixture, writing } from '../../support/release-fixture.js';

const newFixture = useProjectFixtures();
const FAILING = { host: ['false'] };

function report(fixture: ProjectFixture, options: imgbuild.ReportOptions = {}) {
  return imgbuild.report({ cwd: fixture.folder.path, env: testEnv(fixture.folder.env), ...options });
}

function jaxOf({ flavors }: imgbuild.ReportResult) {
  return flavors.find(({ name }) => name === 'jax')!;
}

async function lockOf(fixture: ProjectFixture, wanted: string[], date = DAY1): Promise<string> {
  const run = { id: date, startedAt: `${date}T01:00:00Z` };
  await writeLock(fixture.folder.file('lock.json'), {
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
    const fixture = await newFixture();
    const releases = new ReleaseFixture(
      fixture,
      writing(`${completed('good')} && echo '{"state":"FAILED","exitcode":"1"}' >bad-status.json`),
    );
    await fixture.build('jax');
    await releases.verify({ arch: ['amd64'] });
    fixture.record('base', 'amd64', { status: 'failed', reason: 'the compiler crashed' });
    fixture.record('base', 'arm64', { status: 'pending' });
    const env = { GITHUB_STEP_SUMMARY: fixture.folder.file('step.md'), GITHUB_REPOSITORY: 'a/b', GITHUB_RUN_ID: '42' };
    fixture.proxy.clearLog();
    const result = await fixture.folder.json(
      ['report', '--out', 'out', '--needs', '{"x":{"result":"cancelled"}}'],
      1,
      env,
    );

    expect(result.problems).toEqual([
      'base amd64 build failed',
      'base arm64 build is pending',
      'jax amd64 suite unit failed',
      'job x was cancelled',
    ]);
    expect(fixture.proxy.requests({ isWrite: true })).toEqual([]);
    const badges = readdirSync(fixture.folder.file('out/badges')).map((name) => {
      const { message, color } = JSON.parse(fixture.folder.read(`out/badges/${name}`));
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
    expect(JSON.parse(fixture.folder.read('out/sitrep.json'))).toMatchObject({ version: 1, ok: false, date: DAY1 });
    expect(fixture.folder.read('out/summary.md')).toContain('the compiler crashed');
    expect(fixture.folder.read('step.md').trim()).toBe(fixture.folder.read('out/summary.md').trim());
    expect(result.files.filter((file: string) => !existsSync(join(result.folder, file)))).toEqual([]);
  });

  it("shows a failed suite's masked output, with commands that compare it with the verified release", async () => {
    const fixture = await newFixture();
    const releases = new ReleaseFixture(fixture, { unit: { host: ['sh', '-c', 'cat said && test ! -e broken'] } });
    fixture.folder.write({ said: '' });
    await releases.verifiedRelease(DAY1);
    await releases.release(DAY2);
    fixture.folder.write({ said: 'cannot log in with <b>hunter2-hunter2</b>\n', broken: '' });
    await releases.verify({ arch: ['amd64'] });
    fixture.folder.env = { ...fixture.folder.env, HUB_TOKEN: 'hunter2-hunter2' };

    const { output, commands = [] } = jaxOf(await report(fixture)).suites[0]!;
    expect(output).toContain('cannot log in with <b>***</b>');
    expect(commands).toEqual([
      expect.stringMatching(`^imgbuild diff \\S+:jax-${DAY1} \\S+:jax-${DAY2} --arch amd64$`),
      expect.stringMatching(`^imgbuild triage jax --suite unit --bad \\S+:jax-${DAY2} --arch amd64$`),
    ]);
    await call(fixture.folder, commands[0]!.split(' ').slice(1));
    expect(fixture.folder.read('.imgbuild/report/index.html').match(/exit code 1<\/(li|pre)>/g)).toHaveLength(1);
  });

  it('accepts optional suites, experimental flavors and work that was not asked for', async () => {
    const fixture = await newFixture();
    const releases = new ReleaseFixture(fixture, { ...PASSING, extra: { ...FAILING, required: false } });
    fixture.folder.write({ 'flavors/base.yaml': { image: 'scratch', experimental: true } });
    await fixture.build('jax');
    await releases.verify({ suites: ['extra'] });
    fixture.record('base', 'amd64', { status: 'failed' });
    fixture.record('jax', 'arm64', { status: 'pending', wanted: false });
    const result = await report(fixture);
    expect(result).toMatchObject({ ok: true, problems: [] });
    expect(jaxOf(result).suites.map(({ status }) => status)).toEqual(['skipped', 'skipped', 'failed', 'skipped']);
    expect(result.markdown).toMatch(/extra\*\* failed \(not required\)/);
  });

  it('under a lock misses planned builds and suites, but not those with "when"', async () => {
    const fixture = await newFixture();
    const releases = new ReleaseFixture(fixture, {
      ...PASSING,
      nightly: { ...FAILING, when: { events: ['schedule'] } },
    });
    await fixture.build('jax', { date: DAY2 });
    await fixture.build('base', { date: DAY1 });
    await releases.verify({ arch: ['amd64'] });
    const lock = await lockOf(fixture, ['base final amd64', 'jax final amd64', 'jax final arm64'], DAY2);
    expect((await report(fixture)).ok).toBe(true);
    expect((await report(fixture, { lock })).problems).toEqual([
      'base amd64 build was cancelled',
      'jax arm64 suite unit was cancelled',
    ]);
    expect((await report(fixture, { lock, records: 'none', flavors: ['jax'] })).problems).toHaveLength(2);
    await expect(report(fixture, { records: 'none' })).rejects.toMatchObject({ kind: 'usage' });
  });

  it('sees what others wrote, once its list of tags has expired as it does before each step', async () => {
    const fixture = await newFixture();
    const releases = new ReleaseFixture(fixture, { unit: FAILING });
    await fixture.build('jax');
    await withRun({ cwd: fixture.folder.path, env: testEnv(fixture.folder.env) }, async (workspace) => {
      expect((await writeReport(workspace, {})).ok).toBe(true);
      await Promise.all([fixture.publish(), releases.verify()]);
      workspace.registries.expireTags();
      expect(jaxOf(await writeReport(workspace, {}))).toMatchObject({ status: 'failed', nights: [{ date: DAY1 }] });
    });
  });

  it('fails when verdicts cannot be read, and only warns when tags cannot', async () => {
    const fixture = await newFixture();
    const releases = new ReleaseFixture(fixture);
    await releases.release();
    await releases.verify();
    fixture.proxy.fail({ kind: 'tags', repository: `${fixture.path}/final` }, 403, Infinity);
    expect(await report(fixture, { flavors: ['jax'] })).toMatchObject({
      ok: true,
      warnings: [expect.stringContaining('the tags of jax')],
    });
    fixture.proxy.fail({ kind: 'tags' }, 403, Infinity);
    expect((await report(fixture)).problems).toEqual(ARCHS.map((arch) => `jax ${arch} suite unit failed`));
  });
});

describe('kept results', () => {
  it('lie apart by date, suite, flavor, architecture and cell, without those of an earlier try', async () => {
    const fixture = await newFixture();
    const script = 'mkdir tb && echo "$IMGBUILD_ARCH $MODE" >"tb/events.$TRY" && echo said';
    const releases = new ReleaseFixture(fixture, writing(script, { matrix: { MODE: ['a/b', 'c'] }, passEnv: ['TRY'] }));
    await fixture.build('jax');
    for (const TRY of ['1st', '2nd']) {
      await releases.verify({ force: true, env: { TRY } });
      await report(fixture, { out: 'out' });
    }
    const base = `out/results/${DAY1}/unit/jax`;
    const files = readdirSync(fixture.folder.file(base), { recursive: true, encoding: 'utf8' }).filter((name) =>
      /events/.test(name),
    );
    expect(files.map((name) => fixture.folder.read(`${base}/${name}`).trim()).sort()).toEqual([
      'amd64 a/b',
      'amd64 c',
      'arm64 a/b',
      'arm64 c',
    ]);
    expect(files).toContain('arm64/MODE=c/tb/events.2nd');
    expect(fixture.folder.read(`out/logs/${DAY1}/unit/jax/arm64/MODE=c/output.log`)).toContain('said');
  });

  it('stay inside the folder, whatever a verdict calls them', async () => {
    const fixture = await newFixture();
    const releases = new ReleaseFixture(fixture, writing('echo x >kept', { arch: ['amd64'] }));
    await fixture.build('jax');
    await releases.verify();
    const [tag] = (await fixture.staging.listTags()).filter((name) => name.startsWith('verdict-'));
    const { body } = (await fixture.staging.getManifest(tag!))!;
    const stray = { ...body.layers![1]!, annotations: { [TITLE]: 'results/../../../../../../stray' } };
    await fixture.staging.putManifest(encodeManifest({ ...body, layers: [...body.layers!, stray] }), { tag: tag! });
    expect((await report(fixture, { out: 'out' })).warnings).toEqual([expect.stringContaining('leads out')]);
    expect(existsSync(fixture.folder.file('stray'))).toBe(false);
  });
});

describe('with no records', () => {
  it('reports on the moving tags, with what each tag points at and the trends', async () => {
    const fixture = await newFixture();
    const script = `${completed('train')} && echo "{\\"loss\\": [9, $LOSS]}" >train_metrics.json`;
    const releases = new ReleaseFixture(
      fixture,
      writing(script, { arch: ['amd64'], passEnv: ['LOSS'], metrics: { loss: { max: 10 } } }),
      { untested: ['arm64'] },
    );
    const digests: string[] = [];
    for (const [date, LOSS] of [
      [DAY1, '1.25'],
      [DAY2, '2.25'],
      [DAY3, '30.25'],
    ] as const) {
      digests.push(await releases.release(date));
      await releases.verify({ env: { LOSS } });
      if (date === DAY2) await releases.promote();
    }
    rmSync(fixture.folder.file('.imgbuild'), { recursive: true });
    const result = await report(fixture);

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
    expect(jaxOf(await report(fixture, { date: DAY2, nights: 1 })).nights.map(({ tag }) => tag)).toEqual([
      `jax-${DAY2}`,
    ]);
  });

  it("takes build times from staging, a mealkit's included", async () => {
    const fixture = await newFixture();
    const staged = async (stage: string, seconds: number) => {
      const inputs = { stage: hashContent(stage) };
      await storeInputs(fixture.staging, { flavor: 'jax', stage, arch: 'amd64' }, { inputs, seconds }, DAY1);
      return { [Label.fingerprint]: hashInputs(inputs) };
    };
    const mealkit = await fixture.push({ labels: await staged('mealkit', 100) });
    const labels = { ...(await staged('final', 20)), [Label.mealkit]: mealkit.digest };
    await pushImage(fixture.open('final'), { labels, tag: `jax-${DAY1}` });
    expect(jaxOf(await report(fixture)).nights).toMatchObject([{ images: [{ buildSeconds: 120 }] }]);
  });

  it('finds the newest of 5,000 tags through a paged list, and reads no others', async () => {
    const registry = await startRegistry();
    onTestFinished(() => registry.stop());
    const fixture = new ProjectFixture(registry, await startProxy(registry.host, { pageSize: 1000 }));
    onTestFinished(() => fixture.proxy.stop().then(() => fixture.folder.remove()));
    await new ReleaseFixture(fixture).release();
    const dates = Array.from({ length: 5000 }, (_, days) =>
      new Date(Date.parse(DAY1) - days * 86_400_000).toISOString().slice(0, 10),
    );
    // Straight into the registry's storage: 5,000 pushes would take a minute.
    const tags = join(registry.dataDir, 'docker/registry/v2/repositories', fixture.path, 'final/_manifests/tags');
    for (const date of dates.slice(1)) {
      mkdirSync(join(tags, `jax-${date}`));
      symlinkSync(join(tags, `jax-${DAY1}/current`), join(tags, `jax-${date}/current`));
    }
    rmSync(fixture.folder.file('.imgbuild'), { recursive: true });
    fixture.proxy.clearLog();
    const { nights } = jaxOf(await report(fixture));
    expect(nights.map(({ date }) => date)).toEqual(dates.slice(0, 30).reverse());
    expect(fixture.proxy.requests({ kind: 'tags', repository: `${fixture.path}/final` })).toHaveLength(6);
    expect(fixture.proxy.requests().length).toBeLessThan(80);
  });
});
