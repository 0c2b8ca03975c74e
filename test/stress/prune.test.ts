import { describe, test } from 'vitest';
import { useProjectFixtures } from '../support/project-fixture.js';
import { checkKilledPrune, checkPruneOnDisk, samples } from '../e2e/prune/random-histories.js';

const newFixture = useProjectFixtures();

describe('over random histories, prune', () => {
  test.for(samples(11, 8))(
    'removes what has expired from a registry or says why not, and a kill breaks no tag ($index)',
    async ({ sample, index }) =>
      checkKilledPrune(await newFixture({ pageSize: 5 }), sample, 1 + (index % 4), index % 3 !== 0),
  );

  test.for(samples(12, 5))(
    'removes all that has expired from the on-disk store, and frees what it said ($index)',
    ({ sample }) => checkPruneOnDisk(sample),
  );
});
