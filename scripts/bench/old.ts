import assert from 'node:assert/strict';
import { testEnv } from '../../test/support/cli.js';
import { seedNights } from '../../test/support/nights.js';
import { listAllTags, listTagsOfNight, pruneWithoutReading } from '../../test/support/pruned-nights.js';
import { listed, type Job } from './figures.js';
import { hold } from './holdings.js';
import { imgbuildCommand, measure } from './measure.js';
import { historyFigures, UPGRADED_FLAVOR } from './old-history.js';

const NIGHTS = 1000;

export const oldJob: Job = async () => {
  const retention = { dated: `${NIGHTS - 1}d`, staging: `${NIGHTS - 1}d`, promoted: 5 };
  const nights = hold(
    await seedNights({
      nights: NIGHTS + 1,
      toCome: 1,
      hasSummary: (flavor) => flavor !== UPGRADED_FLAVOR,
      settings: { retention },
    }),
  );
  const { registry, project } = nights;
  const oldest = listTagsOfNight(nights, NIGHTS);
  await pruneWithoutReading(nights, nights.date(1));
  nights.addNight();

  const before = listAllTags(nights);
  registry.proxy.clearLog();
  const command = imgbuildCommand('prune', '--yes', '--date', nights.date(0));
  const sample = await measure(command, { cwd: project.path, env: testEnv() });
  const requests = registry.proxy.requests().length;
  // The target is for a project without a mirror. Each mirror's tags have to be read as well.
  const inMirror = registry.proxy.requests().filter(({ repository }) => repository === 'mirror').length;
  registry.proxy.clearLog();
  const after = new Set(listAllTags(nights));
  assert.deepEqual(
    before.filter((tag) => !after.has(tag)),
    oldest,
  );

  const basis = `${listed({ imgbuild: sample })} and ${requests.toLocaleString('en-US')} requests with the mirror`;
  return [
    {
      title: 'Prune one of 1,000 nights, leaving out the mirror',
      basis,
      value: requests - inMirror,
      unit: 'requests',
      atMost: 47_000,
    },
    { title: 'Memory for that prune, with the mirror', value: sample.megabytes ?? NaN, unit: 'MB', atMost: 500 },
    ...(await historyFigures(nights)),
  ];
};
