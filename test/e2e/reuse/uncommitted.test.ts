import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { build, publish, type ImgbuildEvent } from '../../../src/index.js';
import { testEnv } from '../../support/cli.js';
import { Repo } from '../../support/git.js';
import { configAt } from '../../support/skopeo.js';
import { appFiles, START, useRegistry } from './fixtures.js';

const servers = useRegistry();

test('uncommitted changes mark an image and its child, and publish warns until they are committed', async () => {
  using project = new Repo({
    ...appFiles(`${servers.registry.host}/${randomUUID()}`),
    'flavors/child.yaml': { parent: 'app' },
    'flavors/other.yaml': { image: 'scratch', context: '.' },
    'dockerfiles/child.Dockerfile': `${START}\nENV CHILD=1`,
    'dockerfiles/other.Dockerfile': `${START}\nCOPY manifest.yaml /`,
  });
  const sha = project.git('rev-parse', 'HEAD');
  const options = { cwd: project.path, env: testEnv(project.env) };
  const readRevisions = async () => {
    const { images } = await build({ ...options, all: true });
    const configs = await Promise.all(images.map(({ ref }) => configAt(ref!, 'amd64')));
    const revisions = configs.map(({ config }) => config.Labels['org.opencontainers.image.revision']);
    return Object.fromEntries(images.map(({ flavor }, index) => [flavor, revisions[index]]));
  };
  const readWarnings = async (mock = false) => {
    const warnings: string[] = [];
    const onEvent = (event: ImgbuildEvent) => void (event.type === 'warning' && warnings.push(event.message));
    await publish({ ...options, mock, onEvent });
    return warnings.filter((warning) => warning.includes('uncommitted')).sort();
  };

  project.write({ 'dockerfiles/app.txt': 'edited', 'dockerfiles/unread': '', 'manifest.yaml': '{}' });
  expect(await readRevisions()).toEqual({ app: `${sha}-dirty`, child: `${sha}-dirty`, other: sha });
  const expected = ['app', 'child'].map((name) =>
    expect.stringContaining(`${name} final: it was built with uncommitted changes to dockerfiles/app.txt:`),
  );
  expect(await readWarnings()).toEqual(expected);
  expect(await readWarnings(true)).toEqual([]);

  project.commit({ 'dockerfiles/app.txt': 'something else' });
  expect(await readWarnings()).toEqual(expected);
  project.commit({ 'dockerfiles/app.txt': 'edited' });
  expect(await readWarnings()).toEqual([]);
});

test('an uncommitted default marks the image', async () => {
  const prefix = `${servers.registry.host}/${randomUUID()}`;
  using project = new Repo(appFiles(prefix));
  project.write(appFiles(prefix, {}, { defaults: { labels: { edited: 'yes' } } }));
  const { images } = await build({ cwd: project.path, env: testEnv(project.env), all: true });
  const { Labels } = (await configAt(images[0]!.ref!, 'amd64')).config;
  expect(Labels['org.opencontainers.image.revision']).toBe(`${project.git('rev-parse', 'HEAD')}-dirty`);
});
