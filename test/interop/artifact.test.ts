import { expect, onTestFinished, test } from 'vitest';
import { run } from '../support/cli.js';
import { repositoriesAt } from '../support/family.js';
import { Folder } from '../support/project.js';
import { startRegistry } from '../support/registry.js';

test('oras pulls the files that a flavor exported', async () => {
  const registry = await startRegistry();
  onTestFinished(() => registry.stop());
  const files = { 'app.whl': 'wheel', 'deep/same.whl': 'wheel', 'deep/empty': '' };
  using project = new Folder({
    'imgbuild.yaml': { arch: ['amd64'], repositories: repositoriesAt(registry.host) },
    'flavors/app.yaml': { image: 'scratch', artifacts: ['wheels'] },
    'dockerfiles/app.Dockerfile': 'FROM scratch AS wheels\nCOPY dist /\nFROM wheels AS final\n',
    ...Object.fromEntries(Object.entries(files).map(([name, text]) => [`dockerfiles/dist/${name}`, text])),
  });
  const { artifacts } = await project.json('flavor app');
  await run('oras', ['pull', '--plain-http', '--output', project.file('out'), artifacts[0].ref]);
  for (const [name, text] of Object.entries(files)) expect(project.read(`out/${name}`)).toBe(text);
});
