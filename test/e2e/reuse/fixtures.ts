import { afterAll, beforeAll } from 'vitest';
import { run } from '../../support/cli.js';
import { repositoriesAt } from '../../support/family.js';
import { Folder, type Files } from '../../support/project.js';
import { startProxy, type Proxy } from '../../support/proxy.js';
import { startRegistry, type Registry } from '../../support/registry.js';

export const START = 'ARG BASE_IMAGE\nFROM ${BASE_IMAGE}';

/** A registry for the whole file, and a proxy in front of it. */
export function useRegistry(): { registry: Registry; proxy: Proxy } {
  const servers = {} as { registry: Registry; proxy: Proxy };
  beforeAll(async () => {
    servers.registry = await startRegistry();
    servers.proxy = await startProxy(servers.registry.host);
  });
  afterAll(async () => {
    await servers.proxy.stop();
    await servers.registry.stop();
  });
  return servers;
}

/** One flavor, `app`, that copies one file. */
export function appFiles(prefix: string, keys: object = {}, settings: object = {}): Files {
  return {
    'imgbuild.yaml': { arch: ['amd64'], repositories: repositoriesAt(prefix), build: { network: 'host' }, ...settings },
    'flavors/app.yaml': { image: 'scratch', ...keys },
    'dockerfiles/app.Dockerfile': `${START}\nCOPY app.txt /\n`,
    'dockerfiles/app.txt': prefix,
  };
}

/** A machine with no engine, whose `docker` writes down each call in `calls` and fails. */
export function withoutDocker(): Folder {
  const machine = new Folder({ calls: '', 'bin/docker': '#!/bin/sh\necho "$@" >>"${0%/*}/../calls"\nexit 1\n' });
  machine.env = { PATH: `${machine.file('bin')}:${process.env.PATH}`, DOCKER_HOST: `unix://${machine.file('none')}` };
  return machine;
}

/** Commits the project, and clones it into another folder. */
export async function cloneOf(project: Folder): Promise<Folder> {
  const git = (...args: string[]) =>
    run('git', ['-c', 'user.name=Test', '-c', 'user.email=test@example.com', ...args], { cwd: project.path });
  const clone = new Folder();
  await git('init');
  await git('add', '.');
  await git('commit', '--allow-empty', '-m', 'Change');
  // Modes are inputs, and git takes them from the umask.
  await run('sh', ['-c', 'umask 022 && git clone "$0" "$1"', project.path, clone.path]);
  return clone;
}

/** Points the tag at its amd64 image alone, which gives it another digest. */
export async function moveTag(image: string): Promise<void> {
  const tls = ['--src-tls-verify=false', '--dest-tls-verify=false'];
  await run('skopeo', ['copy', '--override-arch=amd64', ...tls, `docker://${image}`, `docker://${image}`]);
}

/** From `flavor stage` to the reason, for the images that are or would be built. */
export function rebuilds({ images }: { images: any[] }): Record<string, string> {
  const built = images.filter(({ status }) => !status.startsWith('reuse'));
  return Object.fromEntries(built.map(({ flavor, stage, reason }) => [`${flavor} ${stage}`, reason]));
}

export function refsOf({ images }: { images: any[] }): string[] {
  return images.map(({ ref }) => ref);
}
