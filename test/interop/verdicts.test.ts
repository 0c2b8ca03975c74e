import { expect, test } from 'vitest';
import { useSites } from '../support/project-fixture.js';
import { completed, Desk, writing } from '../support/release-fixture.js';
import { run } from '../support/cli.js';

const newSite = useSites();

test.each([false, true])('oras discovers and pulls a verdict with its files (referrers API: %s)', async (referrers) => {
  const site = await newSite({ referrers });
  const desk = new Desk(site, writing(`${completed('a')}; mkdir tb; echo $IMGBUILD_ARCH >tb/events; echo done`));
  await site.build('jax');
  await desk.verify();
  await site.publish();
  const oras = (...args: string[]) =>
    run('oras', [...args, '--plain-http'], { cwd: site.folder.path, env: site.folder.env });

  const { manifests } = JSON.parse(
    await oras('discover', '--platform=linux/arm64', '--format=json', `${site.name('final')}:jax`),
  );
  expect(manifests).toMatchObject([
    { artifactType: 'application/vnd.imgbuild.verdict.v1+json', annotations: { 'dev.imgbuild.status': 'passed' } },
  ]);
  await oras('pull', '--output=pulled', `${site.name('final')}@${manifests[0].digest}`);
  expect(JSON.parse(site.folder.read('pulled/verdict.json'))).toMatchObject({
    arch: 'arm64',
    cases: [{ name: 'a', status: 'passed' }],
  });
  expect([site.folder.read('pulled/results/tb/events'), site.folder.read('pulled/output.log')]).toEqual([
    'arm64\n',
    'done\n',
  ]);
});
