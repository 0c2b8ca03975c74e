import { describe, expect, test } from 'vitest';
import { closestArch } from '../../../src/base/names/platform.js';
import { shortName } from '../../../src/build/dockerfile/chains.js';
import { build, plan } from '../../../src/index.js';
import { openBuildContext } from '../../../src/build/build-context.js';
import { createLock } from '../../../src/build/freeze.js';
import { withRun } from '../../../src/run/run.js';
import { pushImage, type ImageSpec } from '../../support/images.js';
import { flavor, START, Subject, type Options } from './subject.js';

const NO_IMAGE = { image: undefined };

async function putImage(project: Subject, folder: string, spec: ImageSpec = {}): Promise<string> {
  const repository = { kind: 'layout', path: project.file(folder) } as const;
  const push = { tag: 'v1', layers: [folder], ...spec };
  return (await withRun({ cwd: project.path, env: {} }, (run) => pushImage(run.registries.open(repository), push)))
    .digest;
}

async function planned(project: Subject, options: Options = {}): Promise<string[]> {
  const { images } = await plan({ cwd: project.path, env: {}, flavors: ['app'], ...options });
  return images.map(({ flavor: name, stage, arch, status }) => `${name} ${stage} ${arch} ${status}`);
}

test.each([
  ['docker.io/library/debian:trixie', 'debian:trixie'],
  ['index.docker.io/library/debian:latest', 'debian'],
  ['library/debian', 'debian'],
  ['docker.io/acme/debian', 'acme/debian'],
  ['docker.io/library/a/b', 'library/a/b'],
  ['quay.io/library/debian', 'quay.io/library/debian'],
])('BuildKit knows %s as %s', (name, short) => expect(shortName(name)).toBe(short));

test.each([
  ['amd64/v3', ['amd64', 'amd64/v2', 'amd64/v4'], 'amd64/v2'],
  ['amd64', ['amd64/v2', '386'], undefined],
  ['arm/v7', ['arm64', 'arm/v5'], 'arm/v5'],
  ['arm64/v9', ['arm64'], 'arm64'],
  ['ppc64le', ['amd64', 'ppc64le'], 'ppc64le'],
])('%s, given %j, is built on %s', (arch, available, best) => expect(closestArch(arch, available)).toBe(best));

describe('target', () => {
  const STAGES = `${START} AS mealkit\nCOPY a /\nFROM scratch AS slim\nCOPY b /\nFROM slim AS final\nCOPY d /\n`;

  test('only its stages count', async () => {
    using project = new Subject(STAGES.replace('mealkit', 'other'), flavor({ target: 'Slim' }));
    expect(await project.filesRead()).toBe('b');
  });

  test('a mealkit that is the target is built once', async () => {
    using project = new Subject(STAGES, flavor({ target: 'mealkit' }));
    expect(await planned(project)).toEqual(['app final amd64 build']);
  });

  test('an unknown one is refused at its line', async () => {
    using project = new Subject(STAGES, flavor({ target: 'slin' }));
    await expect(planned(project)).rejects.toThrow(/app\.yaml:2.*has no stage "slin"/s);
  });
});

describe('a root with no image', () => {
  const contexts = { 'docker.io/library/debian:trixie': 'oci-layout://mirror:v1' };

  test.each([
    ['FROM debian:trixie', NO_IMAGE],
    ['ARG BASE_IMAGE=debian:trixie\nFROM $BASE_IMAGE', NO_IMAGE],
    ['FROM debian:trixie AS root\nFROM root', NO_IMAGE],
    ['FROM debian:trixie', { image: 'debian:trixie' }],
    [START, { image: 'debian:trixie' }],
  ])('%j with %j stands on what "contexts" maps its base to', async (dockerfile, keys) => {
    using project = new Subject(dockerfile, flavor({ ...keys, contexts }));
    const digest = await putImage(project, 'mirror');
    expect((await project.inputs()).base).toBe(digest);
  });

  test('another root image takes the place of that base', async () => {
    using project = new Subject('FROM debian:trixie', flavor(NO_IMAGE));
    const digest = await putImage(project, 'other');
    expect(await project.inputs({ cudaImage: 'oci:other:v1' })).toMatchObject({
      base: digest,
      'base-as debian:trixie': digest,
    });
  });

  test('a Dockerfile that names no base, or none to replace, is refused', async () => {
    using project = new Subject(START, flavor(NO_IMAGE));
    await expect(planned(project)).rejects.toThrow(/neither parent nor image, and \$\{BASE_IMAGE\} has no default/);
    project.write({ 'dockerfiles/app.Dockerfile': 'FROM scratch' });
    await expect(planned(project, { cudaImage: 'oci:other:v1' })).rejects.toThrow('does not start from an image');
  });
});

describe('parents and siblings as contexts', () => {
  const others = {
    'flavors/tools.yaml': { image: 'scratch' },
    'dockerfiles/tools.Dockerfile': `${START}\nCOPY a /`,
  };
  const onParent = flavor({ ...NO_IMAGE, parent: 'tools', contexts: { 'debian:trixie': 'parent' } });
  const withSibling = flavor({ contexts: { kit: 'flavor:tools' } });

  test('a parent is read under any spelling of the name, and refused if nothing reads it', async () => {
    using project = new Subject('FROM docker.io/library/debian:trixie', { ...others, ...onParent });
    expect(await planned(project)).toEqual(['tools final amd64 build', 'app final amd64 build']);
    const digest = await putImage(project, 'other');
    const inputs = await project.inputs({ all: false, flavors: ['app'], baseImage: 'oci:other:v1' });
    expect(inputs['base-as debian:trixie']).toBe(digest);
    project.write({ 'dockerfiles/app.Dockerfile': 'FROM debian:sid' });
    await expect(planned(project)).rejects.toThrow('no FROM line reads BASE_IMAGE or debian:trixie');
  });

  test('a sibling is built only for the images that read it', async () => {
    using project = new Subject(`${START} AS mealkit\nFROM mealkit\nCOPY --from=kit /a /`, {
      ...others,
      ...withSibling,
    });
    expect(await planned(project, { stage: 'mealkit' })).toEqual(['app mealkit amd64 build']);
    expect(await planned(project)).toContain('tools final amd64 build');
  });

  test('an arg from a flag can choose a stage that reads a sibling', async () => {
    const dockerfile = 'ARG KIND=plain\nFROM scratch AS plain\nFROM kit AS full\nFROM $KIND';
    using project = new Subject(dockerfile, { ...others, ...withSibling });
    expect(await planned(project)).toEqual(['app final amd64 build']);
    expect(await planned(project, { buildArg: ['KIND=full'] })).toContain('tools final amd64 build');
  });

  test("another root image leaves a sibling's root alone, and the lock says so", async () => {
    using project = new Subject(`${START}\nCOPY --from=kit /a /`, { ...others, ...withSibling });
    const options = { cwd: project.path, env: {}, flavors: ['app'], cudaImage: 'oci:absent:v1' };
    expect(await planned(project, options)).toEqual(['tools final amd64 build', 'app final amd64 failed']);
    const lock = await withRun(options, async (run) => createLock(await openBuildContext(run, options)));
    expect(lock.keptRoots).toEqual(['tools']);
    expect(await planned(project, { ...options, flavors: [], all: true })).toContain('tools final amd64 build');
    expect(await planned(project, { ...options, flavors: ['app', 'tools'] })).toContain('tools final amd64 failed');
  });
});

describe('provenance', () => {
  const settings = (provenance: unknown) => ({ 'imgbuild.yaml': { arch: ['amd64'], build: { provenance } } });

  test('each mode has its own fingerprint, and an empty one is the default', async () => {
    using project = new Subject(START);
    const found = [await project.fingerprint()];
    for (const mode of ['${MODE:-}', 'min', 'MAX', false])
      found.push(await project.write(settings(mode)).fingerprint());
    expect(found.map((fingerprint) => found.indexOf(fingerprint))).toEqual([0, 0, 2, 3, 4]);
    await expect(project.write(settings('full')).fingerprint()).rejects.toThrow('unknown provenance "full"');
  });

  test("max refuses a password in Docker's own proxy settings, before it builds", async () => {
    const config = JSON.stringify({ proxies: { default: { httpProxy: 'http://me:hunter2222@127.0.0.1:9' } } });
    using project = new Subject(START, { ...settings('max'), 'docker/config.json': config });
    const env = { DOCKER_CONFIG: project.file('docker') };
    await expect(build({ cwd: project.path, all: true, env })).rejects.toThrow('the password of a proxy');
  });

  test.each([
    [{ volatileArgs: { CACHE: 'http://cache.internal' } }, '', 'the volatile arg CACHE'],
    [{ args: { HTTPS_PROXY: 'http://me:hunter2222@proxy' } }, '', 'the secret in the arg HTTPS_PROXY'],
    [{}, '\n# https://me:hunter2222@git.example/x', 'the secret on this line'],
  ])('max refuses %j %j', async (keys, line, what) => {
    using project = new Subject(START + line, { ...settings('max'), ...flavor(keys) });
    await expect(project.fingerprint()).rejects.toThrow(`would publish ${what}`);
    project.write(flavor({ ...keys, harmless: ['CACHE', 'HTTPS_PROXY', 'dockerfiles/app.Dockerfile'] }));
    expect(await project.fingerprint()).toMatch(/^sha256:/);
  });
});
