import { describe, it } from 'vitest';
import { checkKilledPublishes, LOGIN, TAG_WRITES } from '../e2e/publish/killed-publish.js';
import { useProjectFixtures } from '../support/project-fixture.js';

describe('with expiring tokens, cuts, 429s and 5xxs', () => {
  const newFixture = useProjectFixtures();
  it('kill -9 leaves every tag whole, and a rerun ends at the same digests', () =>
    checkKilledPublishes(
      () => newFixture({ tokens: { login: LOGIN } }),
      Array.from({ length: TAG_WRITES }, (_, index) => index + 1),
      13,
    ));
});

describe('with the same faults before a registry that has TLS and a password', () => {
  const newFixture = useProjectFixtures({ tls: true, htpasswd: LOGIN });
  it('kill -9 leaves every tag whole, and a rerun ends at the same digests', () =>
    checkKilledPublishes(() => newFixture({ tls: true }), [2, 5], 2));
});
