import { expect, test } from 'vitest';
import { useProjectFixtures } from '../support/project-fixture.js';
import { completed, ReleaseFixture, writing } from '../support/release-fixture.js';
import { run } from '../support/cli.js';

const newFixture = useProjectFixtures();

test.each([false, true])('oras discovers and pulls a verdict with its files (referrers API: %s)', async (referrers) => {
  const fixture = await newFixture({ referrers });
  const releases = new ReleaseFixture(
    fixture,
    writing(`${completed('a')}; mkdir tb; echo $IMGBUILD_ARCH >tb/events; echo done`),
  );
  await fixture.build('jax');
  await releases.verify();
  await fixture.publish();
  const oras = (...args: string[]) =>
    run('oras', [...args, '--plain-http'], { cwd: fixture.folder.path, env: fixture.folder.env });

  const { manifests } = JSON.parse(
    await oras('discover', '--platform=linux/arm64', '--format=json', `${fixture.name('final')}:jax`),
  );
  expect(manifests).toMatchObject([
    { artifactType: 'application/vnd.imgbuild.verdict.v1+json', annotations: { 'dev.imgbuild.status': 'passed' } },
  ]);
  await oras('pull', '--output=pulled', `${fixture.name('final')}@${manifests[0].digest}`);
  expect(JSON.parse(fixture.folder.read('pulled/verdict.json'))).toMatchObject({
    arch: 'arm64',
    cases: [{ name: 'a', status: 'passed' }],
  });
  expect([fixture.folder.read('pulled/results/tb/events'), fixture.folder.read('pulled/output.log')]).toEqual([
    'arm64\n',
    'done\n',
  ]);
});
