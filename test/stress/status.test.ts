import { afterAll, beforeAll, expect, it } from 'vitest';
import { groupBy } from '../../src/base/collections.js';
import { call } from '../support/in-process.js';
import { seedNights, type Nights } from '../support/nights.js';

let nights: Nights;

beforeAll(async () => {
  // The last two nights of upstream-t5x have failed, which holds t5x back as well.
  const fails = (flavor: string, ago: number) =>
    ago < 7 ? flavor === 'upstream-t5x' && ago < 2 : (ago + flavor.length) % 30 === 0;
  nights = await seedNights({ nights: 1000, fails });
}, 600_000);
afterAll(() => nights?.stop());

it('reads 1,000 nights of the 38 images, with a mirror and a channel, in at most 1,000 requests', async () => {
  const { registry, project, date } = nights;
  expect(registry.listTags('staging').length).toBeGreaterThan(130_000);
  const { ok, flavors } = await call(project, 'status --check --max-age 4d');

  const requests = registry.proxy.requests();
  const kinds = groupBy(requests, ({ method, kind, repository }) => `${method} ${kind} in ${repository}`);
  const tally = [...kinds].map(([kind, { length }]) => `${length} ${kind}`).join('\n');
  expect(requests.length, tally).toBeLessThanOrEqual(1000);
  expect(registry.proxy.requests({ kind: 'tags' }).length).toBeGreaterThan(130);
  expect(registry.proxy.requests({ isWrite: true })).toEqual([]);

  expect(ok).toBe(true);
  expect(flavors).toHaveLength(11);
  const holds: Record<string, string[]> = { 'upstream-t5x': ['suite-failed', 'suite-failed'], t5x: ['parent-failed'] };
  for (const { flavor, latest, verified, channels, held } of flavors) {
    const tags = [latest.tag, verified.tag, channels[0].release.tag];
    expect(tags).toEqual([0, flavor in holds ? 2 : 0, 2].map((ago) => `${flavor}-${date(ago)}`));
    expect(held.map(({ code }: any) => code)).toEqual(holds[flavor] ?? []);
    expect(channels[0].held.map(({ code }: any) => code)).toEqual(flavor in holds ? [] : ['soaking', 'soaking']);
  }
});
