import { expect, test } from 'vitest';
import { run } from '../support/cli.js';
import { useProjectFixtures } from '../support/project-fixture.js';
import { Folder } from '../support/project.js';
import { DAY1, ReleaseFixture } from '../support/release-fixture.js';
import { grype } from './grype.js';
import { startGitea } from './other-registries.js';
import { buildWithNumpy, useSigning } from './signing-fixture.js';

const newFixture = useProjectFixtures();

test('after export and import into Gitea, cosign accepts every tag and image, and grype reads the SBOM', async () => {
  const [fixture, gitea] = await Promise.all([newFixture({ referrers: true }), startGitea()]);
  const signing = await useSigning(fixture);
  const tags = { release: ['{{flavor}}-{{release}}', 'v{{release}}'] };
  fixture.configure({ ...signing.keys, tags }, { jax: { priority: 1000 } });
  const releases = new ReleaseFixture(fixture);
  await buildWithNumpy(fixture, '2.0.0', DAY1);
  await releases.verify();
  await fixture.publish();
  await releases.promote();
  await fixture.folder.json('release 26.01');

  const auths = { [gitea.host]: { auth: btoa(`${gitea.login!.user}:${gitea.login!.password}`) } };
  using closed = new Folder({ 'docker/config.json': JSON.stringify({ auths }) });
  closed.env = { DOCKER_CONFIG: closed.file('docker') };
  const exported = await fixture.folder.json(`export 26.01 --out ${closed.file('jax.tar')}`);
  expect(exported.images).toMatchObject([{ signatures: 3, sboms: 2, verdicts: 2 }]);
  const target = `${gitea.host}/${gitea.owner}/jax`;
  expect(await closed.json(`import jax.tar --target ${target}`)).toMatchObject({ digest: exported.digest });

  fixture.folder.env = { ...fixture.folder.env, ...closed.env };
  const crane = (...args: string[]) => run('crane', args, { env: closed.env });
  const imported = (await crane('ls', target)).split('\n').filter((tag) => !tag.startsWith('sha256-'));
  expect(imported.sort()).toEqual(['jax-26.01', 'v26.01']);
  const released = (await fixture.tags())['jax-26.01'];
  for (const tag of imported) expect(await signing.signedDigests(`${target}:${tag}`)).toEqual([released]);
  for (const platform of ['linux/amd64', 'linux/arm64']) {
    const digest = await crane('digest', `--platform=${platform}`, `${target}:v26.01`);
    expect(await signing.signedDigests(`${target}@${digest}`)).toEqual([digest]);
    const found = await signing.tool('oras', 'discover', '--plain-http', '--format=json', `${target}@${digest}`);
    expect(found).toContain('application/vnd.imgbuild.verdict.v1+json');
  }
  expect(await grype(fixture.folder, await signing.sbomOf(`${target}:v26.01`))).toEqual(['numpy 2.0.0 CVE-2099-0001']);

  // An import adds no signature or SBOM of its own, even inside a project that signs.
  signing.takeStarts();
  const again = await fixture.folder.json(`import ${closed.file('jax.tar')} --target ${target}`);
  expect([again.images[0].status, signing.takeStarts()]).toEqual(['unchanged', []]);
}, 240_000);
