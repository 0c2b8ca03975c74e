import { readFileSync, rmSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { CLI } from '../../support/cli.js';
import { call } from '../../support/in-process.js';
import { FIXTURE, NIGHTS, ReleasedProject } from '../../support/released/fixture.js';
import { copyWhole, digestAt } from '../../support/skopeo.js';
import { readContent } from '../reuse/plain-buildx.js';

// In the fixture, the first two nights were promoted and the second was rolled back. The third failed its suite.
// The last passed it, and is published but not promoted. Since then the upstream has gained one commit.
const facts = JSON.parse(readFileSync(`${FIXTURE}/facts.json`, 'utf8'));
const [FIRST, SECOND, THIRD, LAST] = NIGHTS;

const open = () => new ReleasedProject(CLI).unpack();
const final = ({ folder }: ReleasedProject, tag: string) =>
  `oci:${folder.file('project/.imgbuild/store/final')}:${tag}`;
const verified = (project: ReleasedProject) => digestAt(final(project, 'app-latest-verified'));
const distinct = (items: any[], key: string) => [...new Set(items.map((item) => item[key]))].sort();
const readTags = ({ folder }: ReleasedProject) =>
  ['mealkit', 'final'].map((name) => folder.read(`project/.imgbuild/store/${name}/index.json`));

describe('with what the released version stored', () => {
  test.for([`--date ${LAST}`, '--lock lock.json'])(
    'every fingerprint is the same, and nothing is built (%s)',
    async (flag) => {
      using project = open();
      const { images, artifacts } = await call(project, `flavor --all ${flag}`);
      expect(distinct([...images, ...artifacts], 'status')).toEqual(['reused']);
      expect(distinct([...images, ...artifacts], 'fingerprint')).toEqual(facts.fingerprints);
    },
  );

  test.for(['', ' --lock lock.json'])('verify, publish and report read the records%s', async (flag) => {
    using project = open();
    const before = readTags(project);
    const passed = { status: 'passed', reused: true };
    expect((await call(project, `verify app${flag}`)).results).toMatchObject([passed, passed]);
    expect((await call(project, `publish${flag}`)).images).toContainEqual(
      expect.objectContaining({ flavor: 'app', stage: 'final', digest: facts.digests[3] }),
    );
    expect(readTags(project)).toEqual(before);

    const report = await call(project, `report${flag}`);
    expect(report).toMatchObject({ ok: true, source: 'records', date: LAST, warnings: [] });
    const app = report.flavors.find(({ name }: any) => name === 'app');
    expect(distinct(app.suites, 'status')).toEqual(['passed']);
    expect(distinct(app.nights, 'date')).toEqual(NIGHTS);
  });

  test('a rerun on another machine resumes the lock in staging, repeats no work, and promotes', async () => {
    using project = open();
    for (const name of ['runs', 'records'])
      rmSync(project.folder.file(`project/.imgbuild/${name}`), { recursive: true });
    const { build, verify } = await call(project, `run --publish --bump --date ${LAST}`);
    expect([distinct(build.images, 'status'), distinct(verify.results, 'reused')]).toEqual([['reused'], [true]]);
    expect(project.folder.read('project/manifest.yaml')).toContain(facts.commits[3]);
    expect(await verified(project)).toBe(facts.digests[3]);
  });

  test('a failed verdict and a rollback still keep their releases from being promoted', async () => {
    using project = open();
    const refusals = async (date: string) =>
      JSON.stringify((await project.json(`promote app --date ${date}`, 3)).refusals);
    expect(await refusals(THIRD)).toMatch(/unit.*failed/);
    expect(await refusals(SECOND)).toMatch(/rolled.* back/);
    expect(await verified(project)).toBe(facts.digests[0]);
  });

  test('the history is whole, and promotion and rollback continue it', async () => {
    using project = open();
    expect(await call(project, 'history app')).toMatchObject({ current: facts.digests[0], entries: facts.history });

    await call(project, 'promote app');
    expect(await verified(project)).toBe(facts.digests[3]);
    await call(project, 'rollback app');
    expect(await verified(project)).toBe(facts.digests[0]);
    await copyWhole(final(project, 'app-latest-verified'));

    expect((await call(project, 'history app')).entries).toMatchObject([
      { action: 'rollback', sequence: 5, completed: true, to: { tag: `app-${FIRST}` } },
      { action: 'promote', sequence: 4, completed: true, to: { tag: `app-${LAST}` } },
      ...facts.history,
    ]);
  });

  test('the next night builds only what its new pin changes, and follows the old releases', async () => {
    using project = open();
    const { build } = await call(project, 'run --publish --bump --date 2026-01-09');
    const built = build.images.filter(({ status }: any) => status === 'built');
    expect(distinct(built, 'flavor')).toEqual(['app']);
    const digest = await digestAt(final(project, 'app-2026-01-09'));
    expect(facts.digests).not.toContain(digest);
    expect([await digestAt(final(project, 'latest')), await verified(project)]).toEqual([digest, digest]);
  });
});

test('the images that the released version got wrong are rebuilt once, with a reason, and the others stay', async () => {
  using project = new ReleasedProject(CLI).unpack('wrong');
  const listPlanned = async () =>
    (await call(project, 'plan --all')).images
      .filter(({ status }: any) => status === 'build')
      .map(({ flavor, stage, reason }: any) => `${flavor} ${stage}: ${reason}`)
      .sort();
  expect(await listPlanned()).toEqual([
    "inheriting final: it now inherits the mealkit's args (CHANNEL)",
    "labelled final: it now keeps the Dockerfile's own labels (licenses)",
  ]);

  const { images } = await call(project, 'flavor --all');
  const readConfig = async (name: string) =>
    (await readContent(images.find(({ flavor, stage }: any) => flavor === name && stage === 'final').ref)).config;
  expect((await readConfig('inheriting')).Env).toContain('SEEN=beta');
  expect((await readConfig('labelled')).Labels).toMatchObject({ 'org.opencontainers.image.licenses': 'MIT' });
  expect(await listPlanned()).toEqual([]);
});
