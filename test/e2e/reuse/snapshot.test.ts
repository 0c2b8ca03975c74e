import { execFileSync } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { chmodSync, linkSync, mkdirSync, readdirSync, symlinkSync, utimesSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import * as imgbuild from '../../../src/index.js';
import { testEnv } from '../../support/cli.js';
import { Folder, type Files } from '../../support/project.js';
import { configAt, rawManifest } from '../../support/skopeo.js';
import { appFiles, START, useRegistry } from './fixtures.js';

const servers = useRegistry();
const DOCKERFILE = 'dockerfiles/app.Dockerfile';
const TIME = 1_700_000_000;

function newProject(files: Files = {}, keys: object = {}): Folder {
  const project = new Folder({ ...appFiles(`${servers.proxy.host}/${randomUUID()}`, keys), ...files });
  onTestFinished(() => project.remove());
  return project;
}

function writeAtOneTime(project: Folder, files: Record<string, string>): void {
  project.write(files);
  for (const file of Object.keys(files)) utimesSync(project.file(file), TIME, TIME);
}

async function build(project: Folder, options: imgbuild.BuildOptions & imgbuild.CommonOptions = {}): Promise<any[]> {
  return [...(await imgbuild.build({ all: true, cwd: project.path, ...options, env: testEnv(options.env) })).images];
}

/** Runs tar on the image's last layer. */
async function tar({ ref, reason }: any, ...args: string[]): Promise<string> {
  if (!ref) throw new Error(reason);
  const url = `http://${servers.registry.host}/v2${/\/[^@]*/.exec(ref)![0]}`;
  const root = await rawManifest(ref);
  const { layers } = root.manifests ? await rawManifest(ref.replace(/@.*/, `@${root.manifests[0].digest}`)) : root;
  const input = Buffer.from(await (await fetch(`${url}/blobs/${layers.at(-1).digest}`)).arrayBuffer());
  return execFileSync('tar', ['-z', ...args], { input, encoding: 'utf8', env: { ...process.env, TZ: 'UTC' } }).trim();
}

test.each([
  ['the main context', 'COPY version /', 'dockerfiles/version'],
  ['a named context', 'COPY --from=extra version /', 'extra/version'],
])('an edit in %s that keeps size and time reaches the image', async (_, step, file) => {
  const project = newProject(
    { [DOCKERFILE]: `${START}\n${step}`, 'extra/other': '' },
    { contexts: { extra: 'extra' } },
  );
  for (const version of ['3.11', '3.12']) {
    writeAtOneTime(project, { [file]: version });
    expect(await tar((await build(project))[0], '-xO')).toBe(version);
  }
});

test('contexts with one name, whose files have one size and time, stay apart', async () => {
  const flavor = (name: string) => ({ image: 'scratch', dockerfile: DOCKERFILE, context: `images/${name}/files` });
  const project = newProject({ 'flavors/app.yaml': flavor('old'), 'flavors/new.yaml': flavor('new') });
  writeAtOneTime(project, { 'images/old/files/app.txt': '3.11', 'images/new/files/app.txt': '3.12' });
  const images = await build(project, { jobs: 1 });
  expect(await Promise.all(images.map((image) => tar(image, '-xO')))).toEqual(['3.11', '3.12']);
});

test('a file that changes while its image waits, and changes back, is built as it was hashed', async () => {
  const project = newProject({
    'flavors/child.yaml': { parent: 'app' },
    'dockerfiles/child.Dockerfile': `${START}\nCOPY child.txt /`,
    'dockerfiles/child.txt': 'hashed',
  });
  const images = await build(project, {
    onEvent: (event) => {
      if (event.type === 'task-start') project.write({ 'dockerfiles/child.txt': 'for a moment' });
      if (event.type === 'task-end' && event.task.startsWith('child'))
        project.write({ 'dockerfiles/child.txt': 'hashed' });
    },
  });
  expect(await tar(images[1], '-xO')).toBe('hashed');
  expect((await build(project)).map(({ status }) => status)).toEqual(['reused', 'reused']);
  expect(readdirSync(project.file('.imgbuild/tmp'))).toEqual([]);
});

test('a file that changes between its hash and its copy fails the image', async () => {
  const project = newProject();
  servers.proxy.configure({
    before: ({ reference }) => {
      if (/^app-final-amd64-[\da-f]+$/.test(reference ?? '')) project.write({ 'dockerfiles/app.txt': 'late' });
    },
  });
  onTestFinished(() => void servers.proxy.configure({ before: undefined }));
  expect(await build(project)).toMatchObject([
    { status: 'failed', reason: expect.stringContaining('dockerfiles/app.txt changed after imgbuild had read it') },
  ]);
});

test('modes, times, links and empty folders reach the image, and nothing that is ignored', async () => {
  const project = newProject(
    { [DOCKERFILE]: `${START}\nCOPY . /`, [`${DOCKERFILE}.dockerignore`]: '*.log', 'files/a.log': '' },
    { context: 'files' },
  );
  const at = (file: string) => project.file(`files/${file}`);
  writeAtOneTime(project, { 'files/closed/run': '#!/bin/sh' });
  linkSync(at('closed/run'), at('hard'));
  symlinkSync('nowhere', at('soft'));
  mkdirSync(at('empty'), 0o700);
  chmodSync(at('closed'), 0o555);
  const [image] = await build(project).finally(() => chmodSync(at('closed'), 0o755));
  expect((await tar(image, '-tv')).split('\n')).toEqual(
    [
      /^dr-xr-xr-x .* closed\/$/,
      /^-rwxr-xr-x .* 2023-11-14 22:13 closed\/run$/,
      /^drwx------ .* empty\/$/,
      /^h.* hard link to closed\/run$/,
      /^l.* soft -> nowhere$/,
    ].map((line) => expect.stringMatching(line)),
  );
});

test('an empty ignore file beside the Dockerfile ignores nothing', async () => {
  const project = newProject({ 'dockerfiles/.dockerignore': 'app.txt', [`${DOCKERFILE}.dockerignore`]: '' });
  for (const text of ['first', 'second']) {
    project.write({ 'dockerfiles/app.txt': text });
    expect(await tar((await build(project))[0], '-xO')).toBe(text);
  }
});

test('SOURCE_DATE_EPOCH in the environment is an input', async () => {
  const project = newProject();
  for (const seconds of [TIME, TIME + 60]) {
    const [image] = await build(project, { env: { SOURCE_DATE_EPOCH: String(seconds) } });
    expect(Date.parse((await configAt(image.ref, 'amd64')).created)).toBe(seconds * 1000);
  }
});
