import fc from 'fast-check';
import pLimit from 'p-limit';
import { expect } from 'vitest';
import { startImgbuild } from '../../support/cli.js';
import type { ProxyRequest } from '../../support/proxy.js';
import { ARCHS, attach, MONDAY, sign, TUESDAY, type ProjectFixture } from '../../support/project-fixture.js';

export const LOGIN = { user: 'robot', password: 'letmein' };
const FAULT_RATE = 0.06;
/** Five release tags, a signature and a list of referrers. */
export const TAG_WRITES = 7;

/** The process dies once the registry has acted on this many tag writes, or requests, and before it hears of the last. */
type KillPoint = { tagWrites: number } | { requests: number };

const isTagWrite = ({ isWrite, tag, status }: ProxyRequest) => isWrite && tag !== undefined && status === 201;

/** Builds once. The result gives a site Monday's `jax` as published, and Tuesday's family as recorded. */
async function stage(origin: ProjectFixture): Promise<(fixture: ProjectFixture) => Promise<Record<string, string>>> {
  const monday = await origin.build('jax');
  const [jax, base] = await Promise.all([origin.build('jax', { date: TUESDAY }), origin.build('base')]);
  await Promise.all([sign(origin.staging, jax[0]!.manifest), attach(origin.staging, jax[1]!.manifest)]);
  const auth = btoa(`${LOGIN.user}:${LOGIN.password}`);

  return async (fixture) => {
    const record = (flavor: string, date: string, images: readonly { ref: string }[]) => {
      for (const [index, { ref }] of images.entries())
        fixture.record(flavor, ARCHS[index]!, { date, ref: ref.replace(origin.proxy.host, fixture.proxy.host) });
    };
    fixture.folder.write({ 'docker/config.json': JSON.stringify({ auths: { [fixture.proxy.host]: { auth } } }) });
    record('jax', MONDAY, monday);
    expect((await fixture.publish()).outcome).toBe('done');
    record('jax', TUESDAY, jax);
    record('base', TUESDAY, base);
    fixture.proxy.clearLog();
    return fixture.tags();
  };
}

async function publishUntil(fixture: ProjectFixture, point: KillPoint): Promise<void> {
  const { child, finished } = startImgbuild(['publish'], { cwd: fixture.folder.path, env: fixture.folder.env });
  let left = 'requests' in point ? point.requests : point.tagWrites;
  let turn = Promise.resolve();
  let pass = () => {};
  fixture.proxy.configure({
    // Tags are written side by side. One at a time, a kill can fall between any two.
    before: async ({ isWrite, tag }) => {
      if (!('tagWrites' in point) || !isWrite || !tag) return undefined;
      const earlier = turn;
      let done!: () => void;
      turn = new Promise((resolve) => (done = resolve));
      await earlier;
      pass = done;
      // A dropped request never reaches `after`.
      setTimeout(done, 300).unref();
      return child.killed ? 'drop' : undefined;
    },
    after: async (request) => {
      if (('requests' in point || isTagWrite(request)) && --left === 0) {
        child.kill('SIGKILL');
        await finished;
      }
      if (request.isWrite && request.tag) pass();
    },
  });
  const { code, stderr } = await finished;
  expect(code, stderr).toBeNull();
  fixture.proxy.configure({ before: undefined, after: undefined });
}

/** Each round is held against the tags that an undisturbed run writes. */
export async function checkKilledPublishes(
  newFixture: () => Promise<ProjectFixture>,
  tagWrites: readonly number[],
  random: number,
): Promise<void> {
  const calm = await newFixture();
  const prepare = await stage(await newFixture());
  await prepare(calm);
  await calm.publish();
  expect(calm.proxy.requests(isTagWrite)).toHaveLength(TAG_WRITES);
  // How many token requests a run shares varies, so the points stay clear of its very end.
  const max = calm.proxy.requests(({ kind, status }) => kind !== 'token' && status !== 401).length - 5;
  const goal = await calm.wholeTags();
  const points: KillPoint[] = [
    ...tagWrites.map((count) => ({ tagWrites: count })),
    ...fc
      .sample(fc.noBias(fc.integer({ min: 1, max })), { seed: 1, numRuns: random })
      .map((requests) => ({ requests })),
  ];

  await pLimit(8).map(points, async (point, seed) => {
    const round = `seed ${seed}, killed after ${JSON.stringify(point)}`;
    const fixture = await newFixture();
    const before = await prepare(fixture);
    fixture.proxy.configure({ random: { seed, rate: FAULT_RATE } });
    await publishUntil(fixture, point);

    const held = await fixture.wholeTags();
    expect(Object.keys(held), round).toEqual(expect.arrayContaining(Object.keys(before)));
    for (const [tag, digest] of Object.entries(held)) expect([before[tag], goal[tag]], round).toContain(digest);
    const isOut = (tag: string) => held[tag] === goal[tag];
    if (isOut('jax') || isOut('latest')) expect(isOut(`jax-${TUESDAY}`), round).toBe(true);
    const attachments = Object.keys(goal).filter((tag) => tag.startsWith('sha256-'));
    if (isOut(`jax-${TUESDAY}`)) expect(attachments.filter(isOut), round).toEqual(attachments);

    const rerun = await fixture.publish();
    expect(rerun.outcome, `${round}: ${JSON.stringify(rerun.images)}`).toBe('done');
    expect(await fixture.wholeTags(), round).toEqual(goal);
    expect(await fixture.writesOf(() => fixture.publish()), round).toEqual([]);
  });
}
