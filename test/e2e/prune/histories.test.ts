import { describe, test } from 'vitest';
import { useProjectFixtures } from '../../support/project-fixture.js';
import { checkKilledPrune, checkPruneOnDisk, samples } from './random-histories.js';

const newFixture = useProjectFixtures();

// test/stress tries more histories.
describe('over random histories, prune', () => {
  test.for(samples(11, 1))(
    'removes what has expired from a registry or says why not, and a kill breaks no tag ($index)',
    async ({ sample, index }) => checkKilledPrune(await newFixture({ pageSize: 5 }), sample, 1 + (index % 4)),
  );

  test.for(samples(12, 1))(
    'removes all that has expired from the on-disk store, and frees what it said ($index)',
    ({ sample }) => checkPruneOnDisk(sample),
  );
});
