import { expect, onTestFinished, test } from 'vitest';
import { hostArch } from '../../../src/base/names/platform.js';
import { pushBase, repositoriesAt } from '../../support/family.js';
import { call } from '../../support/in-process.js';
import { Folder } from '../../support/project.js';
import { startRegistry } from '../../support/registry.js';

test('facts are read once from a built image, and again when their definition changes', async () => {
  const registry = await startRegistry();
  onTestFinished(() => registry.stop());
  const app = {
    image: await pushBase(registry.host),
    args: { V: '${V:-3.13.7}' },
    labels: { series: '{{major_minor args.V}} {{kept}}' },
  };
  using project = new Folder({
    'imgbuild.yaml': { arch: hostArch(), repositories: repositoriesAt(registry.host) },
    'flavors/app.yaml': app,
    'dockerfiles/app.Dockerfile': 'ARG BASE_IMAGE\nFROM ${BASE_IMAGE}\nARG V\nENV VERSION=$V\n',
    'flavors/child.yaml': { parent: 'app', tags: { final: 'child-{{facts.version}}' } },
    'dockerfiles/child.Dockerfile': 'ARG BASE_IMAGE\nFROM ${BASE_IMAGE}\nENV CHILD=1\n',
  });
  const define = (links: object) => {
    const final = ['{{args.V}}-{{facts.links}}', '{{major facts.version}}'];
    project.write({ 'flavors/app.yaml': { ...app, facts: { version: { env: 'VERSION' }, links }, tags: { final } } });
  };
  const withoutEngine = (env = {}) => ({
    path: project.path,
    env: { DOCKER_HOST: `unix://${project.file('none')}`, ...env },
  });
  project.write({ 'flavors/app.yaml': { ...app, facts: { version: { env: 'VERSION' } } } });
  await call(project, 'flavor app child');

  define({ run: ['sh', '-c', 'echo links: $(ls /sys/class/net | grep -e eth -e lo).'], match: 'links: (.*)\\.' });
  expect((await call(project, 'plan app')).images).toMatchObject([
    { status: 'reuse', unread: ['args.V', 'facts.links'] },
  ]);
  await expect(call(project, 'publish app')).rejects.toThrow('has not been read');
  expect((await call(project, 'flavor app')).images).toMatchObject([{ status: 'reused' }]);
  await call(withoutEngine(), 'flavor app');
  expect((await call(withoutEngine(), 'tags app')).images[0].tags).toEqual(['3.13.7-lo', '3']);
  // The tag names what the image was built with, whatever the variable says by now.
  const published = await call(withoutEngine({ V: '9.9.9' }), 'publish');
  expect(published.images.map(({ tags }: any) => tags)).toEqual([['3.13.7-lo', '3'], ['child-3.13.7']]);
  const [image] = (await call(project, 'inspect 3')).images;
  expect([image.facts, image.labels.series]).toEqual([{ version: '3.13.7', links: 'lo' }, '3.13 {{kept}}']);

  define({ run: ['sleep', '60'], timeout: '1s' });
  await expect(call(project, 'flavor app')).rejects.toThrow('did not end within');
  define({ run: ['echo', 'other'], match: '\\d+' });
  await expect(call(project, 'flavor app')).rejects.toThrow('does not match');
});
