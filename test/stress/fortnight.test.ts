import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { Fortnight } from './fortnight-site.js';

// `jax` is built from one source, whose commits are called A, B, C and so on. `app` is built on `jax`.
// The channel `stable` takes a release on the second night after it was verified, and writes to a customer's repository.

interface Day {
  readonly story: string;
  readonly act: (site: Fortnight) => Promise<unknown>;
  /** What `status` shows for each flavor in the evening, as `latest verified stable`, and then its holds and remarks. */
  readonly status: string | { readonly jax: string; readonly app: string };
  readonly check?: (site: Fortnight, result: any) => Promise<void> | void;
}

const DAYS: Day[] = [
  {
    story: 'A is verified, and begins to soak',
    act: async (site) => {
      await site.moveBase('old');
      return site.upstreamMovesTo('A').night();
    },
    status: 'A A - stable:soaking',
    check: async (site) => expect(await site.tags('customer')).toEqual({}),
  },
  {
    story: 'a second dated tag on A does not restart its soak',
    act: (site) => site.night(),
    status: 'A A - stable:soaking',
  },
  {
    story: 'B replaces A as verified, and A still reaches stable',
    act: (site) => site.upstreamMovesTo('B').night(),
    status: 'B B A stable:soaking',
    check: async (site) => expect(await site.tags('customer')).toEqual({ 'app-stable': 'A', 'jax-stable': 'A' }),
  },
  {
    story: "B fails jax's scan while it soaks, which also holds the app that is built on it",
    act: async (site) => (await site.reportVulnerability('B')).night('failed'),
    status: {
      jax: 'B B A stable:suite-failed (jax-2026-01-04 is verified, but scan on amd64 failed (exit code 1))',
      app: 'B B A stable:parent-failed (app-2026-01-04 is verified, but its parent jax failed scan on amd64)',
    },
    check: (_, { troubles }) => expect(troubles).toEqual([expect.stringContaining('jax scan amd64 failed')]),
  },
  {
    story: 'C is verified, and B goes no further although its soak is over',
    act: (site) => site.upstreamMovesTo('C').night(),
    status: 'C C A stable:soaking',
    check: async (site) => expect(await site.tags('customer')).toEqual({ 'app-stable': 'A', 'jax-stable': 'A' }),
  },
  {
    story: 'promoting by hand does not cut the soak short',
    act: (site) => site.command('promote --all --to stable --date 2026-01-05', 'refused'),
    status: 'C C A stable:soaking',
    check: (_, { flavors }) =>
      expect(flavors.map(({ refusals }: any) => refusals.map(({ code }: any) => code))).toEqual([
        expect.arrayContaining(['soaking']),
        ['soaking'],
      ]),
  },
  {
    story: 'C reaches stable, and is released as 26.01',
    act: async (site) => {
      await site.night();
      return site.command('release 26.01 --from stable');
    },
    status: 'C C C',
    check: async (site) => expect(await site.tags('final')).toMatchObject({ 'app-26.01': 'C', 'jax-26.01': 'C' }),
  },
  {
    story: 'the base image moves, and no nightly runs',
    act: (site) => site.moveBase('new'),
    status: 'C C C (base image moved)',
    check: async (site) => void (await site.command('status --check', 'failed')),
  },
  {
    story: 'D is built on the new base',
    act: (site) => site.upstreamMovesTo('D').night(),
    status: 'D D C stable:soaking',
    check: async (site) => void (await site.command('status --check')),
  },
  {
    story: "a hotfix is built from 26.01's pins and base, and moves no other tag",
    act: async (site) => {
      await site.command('run --publish --from-release 26.01 --patches jax=pull/1/head');
      return site.command('release 26.01.1 --from builds');
    },
    status: 'D D C stable:soaking',
    check: async (site) => {
      expect(await site.tags('final')).toMatchObject({
        'jax-26.01': 'C',
        'jax-26.01.1': 'C+patch',
        'app-26.01.1': 'C+patch',
        jax: 'D',
      });
      const [released, hotfix, nightly] = await Promise.all(
        ['app-26.01', 'app-26.01.1', 'app'].map((tag) => site.baseOf(tag)),
      );
      expect(hotfix).toBe(released);
      expect(hotfix).not.toBe(nightly);
    },
  },
  {
    story: 'D reaches stable',
    act: (site) => site.night(),
    status: 'D D D',
  },
  {
    story: 'stable is rolled back to C, and the verified tags stay',
    act: (site) => site.command('rollback --all --channel stable --reason slow'),
    status: 'D D C stable:rolled-back',
    check: async (site) => expect(await site.tags('customer')).toEqual({ 'app-stable': 'C', 'jax-stable': 'C' }),
  },
  {
    story: 'E is verified, and the nightly does not put D back into stable',
    act: (site) => site.upstreamMovesTo('E').night(),
    status: 'E E C stable:soaking',
    check: async (site) => {
      const { entries } = await site.command('history jax --channel stable');
      expect(entries.map(({ action }: any) => action)).toEqual(['rollback', 'promote', 'promote', 'promote']);
    },
  },
  {
    story: 'prune removes old nightlies, and keeps the named releases and what the channel holds',
    act: (site) => site.command('prune --yes'),
    status: 'E E C stable:soaking',
    check: async (site) => {
      const tags = await site.tags('final');
      expect(tags).toMatchObject({
        'jax-26.01': 'C',
        'app-26.01': 'C',
        'jax-26.01.1': 'C+patch',
        'app-26.01.1': 'C+patch',
        latest: 'E',
      });
      expect(Object.values(tags)).not.toContain('B');
      expect(await site.tags('customer')).toEqual({ 'app-stable': 'C', 'jax-stable': 'C' });
    },
  },
];

describe('a fortnight of a release engineer', { sequential: true }, () => {
  let site: Fortnight;
  const acts: Promise<unknown>[] = [];

  /** Each day happens once, after those before it. So `-t 'day 10:'` works, and one day's wrong result fails only that day. */
  async function liveThrough(index: number): Promise<unknown> {
    if (index > 0) await liveThrough(index - 1).catch(() => undefined);
    return (acts[index] ??= DAYS[index]!.act(site.beginDay(index + 1)));
  }

  beforeAll(async () => {
    vi.useFakeTimers({ toFake: ['Date'], shouldAdvanceTime: true });
    site = await Fortnight.open();
  });
  afterAll(async () => {
    vi.useRealTimers();
    await site.close();
  });

  for (const [index, { story, status, check }] of DAYS.entries()) {
    test(`day ${index + 1}: ${story}`, async () => {
      const result = await liveThrough(index);
      expect.soft(await site.status()).toEqual(typeof status === 'string' ? { jax: status, app: status } : status);
      await check?.(site, result);
    });
  }
});
