import { afterAll, beforeAll, expect, test } from 'vitest';
import { run } from '../../support/cli.js';
import { call } from '../../support/in-process.js';
import { Folder } from '../../support/project.js';
import { startRegistry, type Registry } from '../../support/registry.js';
import { checkBadCommitIsFound, startFamily } from './bad-commit.js';

let registry: Registry;
beforeAll(async () => void (registry = await startRegistry()));
afterAll(() => registry.stop());

// test/stress searches a longer history.
test('triage finds one bad commit among 4, across 3 sources, also when it is interrupted', () =>
  checkBadCommitIsFound(registry, { days: [5, 6], commits: 4, bad: 3, unbuildable: [1], maxTestRuns: 9 }));

test('with the fault in the base image, triage says that instead', async () => {
  const { repos, project, prefix, night } = await startFamily(registry, 'base');
  repos.jax!.commit({ day: '2' });
  await night(2);
  expect(await project.json('triage app', 1)).toMatchObject({ cause: 'unconfirmed' });

  using context = new Folder({ Dockerfile: `FROM ${prefix}/cuda:latest\nCOPY driver /opt/\n`, driver: 'wrong answer' });
  await run('docker', ['buildx', 'build', '--push', '--tag', `${prefix}/cuda:latest`, context.path]);
  repos.jax!.commit({ day: '3' });
  await night(3);
  expect(await call(project, 'triage app')).toMatchObject({
    cause: 'base',
    firstBad: { name: 'app-2026-01-03' },
    summary: expect.stringContaining(`${prefix}/cuda:latest@sha256:`),
  });
});
