import { expect, onTestFinished, test } from 'vitest';
import { prune } from '../e2e/prune/archive.js';
import { seedNights } from '../support/nights.js';
import { listAllTags, listTagsOfNight, pruneWithoutReading } from '../support/pruned-nights.js';

test('a remembered night costs one request for each of its release tags, and none in staging', async () => {
  const retention = { dated: '23d', staging: '23d', promoted: 2 };
  const nights = await seedNights({ nights: 25, toCome: 1, settings: { retention } });
  onTestFinished(() => nights.stop());
  const { proxy } = nights.registry;
  const [oldest, middle] = [listTagsOfNight(nights, 24), listTagsOfNight(nights, 12)];
  await pruneWithoutReading(nights, nights.date(1));
  nights.addNight();
  proxy.clearLog();
  const { repositories } = await prune(nights.project, { date: nights.date(0), yes: false });
  const removed = repositories.flatMap(({ repository, removed: tags }) =>
    tags.map((tag) => `${repository.split('/').at(-1)}:${tag}`),
  );
  expect(removed.sort()).toEqual(oldest.sort());
  expect(proxy.requests({ isWrite: true })).toEqual([]);

  const asked = proxy.requests().map(({ repository, tag }) => `${repository}:${tag}`);
  const inReleases = (tag: string): boolean => !tag.startsWith('staging:');
  expect(asked.filter((tag) => middle.includes(tag)).sort()).toEqual(middle.filter(inReleases).sort());
  // The rest is for the new night, the expired one, the newest releases and the plan.
  expect(asked.length - listAllTags(nights).filter(inReleases).length).toBeLessThan(1800);
});
