import { test } from 'vitest';
import { checkKilledCommand } from '../e2e/verify/killed-promotion.js';
import { useProjectFixtures } from '../support/project-fixture.js';

const newFixture = useProjectFixtures();

test.for(['promote', 'rollback', 'promote --to stable'] as const)(
  'a %s that is killed after any write and run again ends as one that was not killed',
  (command) => checkKilledCommand(newFixture, command, (writes) => Array.from({ length: writes }, (_, at) => at + 1)),
);
