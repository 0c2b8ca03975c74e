import { test } from 'vitest';
import { useProjectFixtures } from '../../support/project-fixture.js';
import { checkKilledPublishes, LOGIN } from './killed-publish.js';

const newFixture = useProjectFixtures();

// test/stress tries every tag write, and many other points.
test('with expiring tokens, cuts, 429s and 5xxs, kill -9 leaves every tag whole, and a rerun ends at the same digests', () =>
  checkKilledPublishes(() => newFixture({ tokens: { login: LOGIN } }), [4], 1));
