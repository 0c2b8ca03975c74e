import { describe, expect, it } from 'vitest';
import { pushImage } from '../../support/images.js';
import { MONDAY, useProjectFixtures } from '../../support/project-fixture.js';
import { registryError } from '../../support/proxy.js';
import { sourceNamed } from '../../../src/run/image-name.js';
import { withAccess } from '../../../src/run/access.js';
import { formatReference } from '../../../src/base/names/reference.js';
import { testEnv } from '../../support/cli.js';
import { scratch } from '../oci/harness.js';

const newFixture = useProjectFixtures();

const meaning = (cwd: string, name: string, mock = false): Promise<string> =>
  withAccess({ cwd, mock, env: testEnv({ DOCKER_CONFIG: scratch() }) }, async (access) =>
    formatReference(await sourceNamed(access, name)),
  );

describe('a bare name in publish --source', () => {
  it("is the project's when the final repository holds it, as a tag, a date or a digest", async () => {
    const fixture = await newFixture();
    await fixture.build('jax');
    await fixture.publish();
    const digest = (await fixture.tags()).latest!;
    for (const [index, ref] of ['latest', `jax-${MONDAY}`, MONDAY, digest].entries()) {
      await fixture.combine([{ ref }], { targets: [fixture.name('copy')], tags: [`copy${index}`] });
      expect((await fixture.wholeTags('copy'))[`copy${index}`]).toBe(digest);
    }
  });

  it("is Docker Hub's when the repository does not hold it, and outside a project", async () => {
    const fixture = await newFixture();
    await pushImage(fixture.open('final'), { tag: 'ubuntu' });
    expect(await meaning(fixture.folder.path, 'alpine')).toBe('docker.io/library/alpine');
    expect(await meaning(fixture.folder.path, 'ubuntu:24.04')).toBe('docker.io/library/ubuntu:24.04');
    expect(await meaning(scratch(), 'ubuntu')).toBe('docker.io/library/ubuntu');
  });

  it('is looked for in the mock repository of a mock run, and then in the real one', async () => {
    const fixture = await newFixture();
    await pushImage(fixture.open('final'), { tag: 'mine' });
    expect(await meaning(fixture.folder.path, 'mine', true)).toBe(`${fixture.name('final')}:mine`);
    await pushImage(fixture.open('mock-final'), { tag: 'mine' });
    expect(await meaning(fixture.folder.path, 'mine', true)).toBe(`${fixture.name('mock-final')}:mine`);
  });

  it('is not guessed at when the repository cannot be read', async () => {
    const fixture = await newFixture();
    fixture.proxy.fail({ kind: 'manifest' }, registryError(403, 'DENIED', 'no access'), Infinity);
    await expect(meaning(fixture.folder.path, 'mine')).rejects.toThrow(`cannot tell if "mine" is the project's`);
  });
});
