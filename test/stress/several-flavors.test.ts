import { rmSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { startImgbuild } from '../support/cli.js';
import { call } from '../support/in-process.js';
import { useProjectFixtures, type ProjectFixture } from '../support/project-fixture.js';
import { DAY1, DAY2, DAY3 } from '../support/release-fixture.js';

const newFixture = useProjectFixtures();
const TESTED = ['jax', 'pax', 't5x'];

/** `base` has no suites. A flavor's suite fails while the project has a file `broken-FLAVOR`. */
async function newFamily(): Promise<ProjectFixture> {
  const fixture = await newFixture();
  const tests = { unit: { host: ['sh', '-c', '! test -e "broken-$IMGBUILD_FLAVOR"'] } };
  for (const name of TESTED) {
    fixture.folder.write({
      [`flavors/${name}.yaml`]: { image: 'scratch', priority: name === 'jax' ? 1000 : 500, untested: 'arm64', tests },
      [`dockerfiles/${name}.Dockerfile`]: 'ARG BASE_IMAGE\nFROM ${BASE_IMAGE}\n',
    });
  }
  return fixture;
}

async function publish(fixture: ProjectFixture, date: string): Promise<void> {
  for (const name of ['base', ...TESTED]) await fixture.build(name, { date });
  await fixture.publish();
}

async function ship(fixture: ProjectFixture, ...dates: string[]): Promise<void> {
  for (const date of dates) {
    await publish(fixture, date);
    await call(fixture.folder, 'verify --all');
    await call(fixture.folder, 'promote --all');
  }
}

/** The date of the release that each tested flavor's tag points at. */
async function datesUnder(fixture: ProjectFixture, suffix = '-latest-verified'): Promise<(string | undefined)[]> {
  const tags = await fixture.tags();
  return TESTED.map((name) =>
    [DAY1, DAY2, DAY3].find((date) => tags[name + suffix] && tags[`${name}-${date}`] === tags[name + suffix]),
  );
}

const outcomes = ({ flavors }: any) => Object.fromEntries(flavors.map(({ flavor, outcome }: any) => [flavor, outcome]));

describe('several flavors', () => {
  test("one flavor's failure or refusal stops no other, and the exit code tells", async () => {
    const fixture = await newFamily();
    const { folder } = fixture;
    await publish(fixture, DAY1);
    folder.write({ 'broken-pax': '' });
    expect(await folder.json('verify --all', 1)).toMatchObject({
      ok: false,
      results: [
        { flavor: 'jax', status: 'passed' },
        { flavor: 'pax', status: 'failed' },
        { flavor: 't5x', status: 'passed' },
      ],
      skipped: [{ flavor: 'base' }],
    });
    expect(outcomes(await folder.json('promote --all', 3))).toEqual({
      base: 'skipped',
      jax: 'done',
      pax: 'refused',
      t5x: 'done',
    });
    expect(await datesUnder(fixture)).toEqual([DAY1, undefined, DAY1]);
    const { stdout } = await folder.imgbuild('promote base,t5x');
    expect(stdout).toMatch(/^base: refused.* has no suites[^]*t5x is already at[^]*Flavors: 1 refused, 1 done/);
    expect((await call(folder, 'history *x')).flavors.map(({ entries }: any) => entries.length)).toEqual([1, 0, 1]);
    expect(await call(folder, 'history jax')).toMatchObject({ flavor: 'jax', entries: [{ action: 'promote' }] });
    expect((await call(folder, 'history ja*')).flavors).toHaveLength(1);
    expect((await call(folder, 'verify --suite unit jax')).results).toHaveLength(1);
    expect((await call(folder, `verify jax t5x --image ${DAY1} --suite unit`)).results).toHaveLength(2);
  });

  test('a mistake in the command is refused before any write', async () => {
    const fixture = await newFamily();
    await ship(fixture, DAY1);
    const mistakes = {
      promote: 'no flavor is named',
      'rollback jax --all': 'give flavors or --all, not both',
      'promote jax pox': 'unknown flavor "pox"',
      'promote --all --force': '--force needs --reason',
      'promote --all --to nowhere': 'nowhere',
      'rollback --all --channel nowhere': 'nowhere',
      [`promote jax pax --image jax-${DAY1}`]: '--image takes only a date',
      [`rollback --all --to jax-${DAY1}`]: '--to takes only a date',
      [`rollback --all --only-moving --to ${DAY1}`]: 'give --only-moving or --to, not both',
      'verify jax pax --results out': '--results is for one flavor',
      'verify --all --shard 1': '--shard is for one flavor',
      'verify --all --suite unot': 'none of these flavors has a suite "unot"',
    };
    for (const [command, message] of Object.entries(mistakes)) {
      const attempt = () =>
        expect(call(fixture.folder, command), command).rejects.toMatchObject({
          kind: 'usage',
          message: expect.stringContaining(message),
        });
      expect(await fixture.writesOf(attempt), command).toEqual([]);
    }
  });

  test('a killed rollback of all flavors is finished by the same command, and each goes back one step', async () => {
    const fixture = await newFamily();
    const { folder, proxy } = fixture;
    await ship(fixture, DAY1, DAY2, DAY3);
    const restore = () => call(folder, `promote --all --date ${DAY3} --force --reason again`);
    const isTagWrite = (url: string) => /manifests\/(?!sha256)/.test(url);
    const writes = (await fixture.writesOf(() => call(folder, 'rollback --all'))).filter(isTagWrite);
    const count = writes.length;
    expect(await datesUnder(fixture)).toEqual([DAY2, DAY2, DAY2]);

    // Between two flavors, within the second, and after the very last write.
    const second = writes.findIndex((write) => write.includes('history-pax'));
    expect(second).toBeGreaterThan(1);
    for (const last of [second, second + 2, count]) {
      await restore();
      const { child, finished } = startImgbuild(['rollback', '--all'], { cwd: folder.path, env: folder.env });
      let seen = 0;
      proxy.configure({
        after: ({ isWrite, url }) =>
          void (isWrite && isTagWrite(url.pathname) && ++seen === last && child.kill('SIGKILL')),
      });
      expect((await finished).code, `after write ${last}`).toBeNull();
      if (last < count) rmSync(folder.file('.imgbuild'), { recursive: true });
      await call(folder, 'rollback --all');
      expect(await datesUnder(fixture), `after write ${last}`).toEqual([DAY2, DAY2, DAY2]);
    }
    await call(folder, 'rollback --all');
    expect(await datesUnder(fixture)).toEqual([DAY1, DAY1, DAY1]);
  });
});

describe('rollback --only-moving', () => {
  test('takes back latest, leaves the verified tag, and the same build does not return', async () => {
    const fixture = await newFamily();
    const { folder } = fixture;
    await ship(fixture, DAY1, DAY2);
    await publish(fixture, DAY3);
    expect(await fixture.writesOf(() => call(folder, 'rollback jax --only-moving --dry-run'))).toEqual([]);
    for (const moved of [true, false])
      expect(await call(folder, 'rollback jax --only-moving')).toMatchObject({ moved });
    await fixture.publish();
    const tags = await fixture.tags();
    expect([tags.latest, tags['latest-verified']]).toEqual([tags[`jax-${DAY2}`], tags[`jax-${DAY2}`]]);
    expect(await datesUnder(fixture, '')).toEqual([DAY2, DAY3, DAY3]);

    await call(folder, 'verify jax');
    expect((await folder.json('promote jax', 3)).refusals).toMatchObject([{ code: 'rolled-back' }]);
    expect(outcomes(await call(folder, 'rollback --all --only-moving'))).toMatchObject({
      base: 'skipped',
      pax: 'done',
    });
    expect([await datesUnder(fixture, ''), await datesUnder(fixture)]).toEqual([
      [DAY2, DAY2, DAY2],
      [DAY2, DAY2, DAY2],
    ]);
    expect(await call(folder, 'rollback jax')).toMatchObject({ to: { tag: `jax-${DAY1}` } });

    await fixture.build('jax', { date: '2026-01-08' });
    await fixture.publish({ flavors: ['jax'] });
    const later = await fixture.tags();
    expect(later.latest).toBe(later['jax-2026-01-08']);
  });
});
