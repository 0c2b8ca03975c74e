import { createHash } from 'node:crypto';
import { run, start } from './cli.js';
import { Folder } from './project.js';

// skopeo is the independent client: it reads what imgbuild wrote. References are spelled as for imgbuild.

const transport = (ref: string) => (/^oci(-archive)?:/.test(ref) ? ref : `docker://${ref}`);

export async function rawManifest(ref: string): Promise<any> {
  return JSON.parse(await run('skopeo', ['inspect', '--raw', '--tls-verify=false', transport(ref)]));
}

/** Undefined when the tag does not exist. */
export async function digestAt(ref: string): Promise<string | undefined> {
  const { code, stdout, stderr } = await start('skopeo', ['inspect', '--raw', '--tls-verify=false', transport(ref)])
    .finished;
  if (code === 0) return `sha256:${createHash('sha256').update(stdout).digest('hex')}`;
  if (/manifest unknown|name unknown|no descriptor found|no such file/i.test(stderr)) return undefined;
  throw new Error(stderr);
}

export async function platformsAt(ref: string): Promise<string[]> {
  const { manifests } = await rawManifest(ref);
  return manifests.map(({ platform }: any) => platform.architecture).filter((arch: string) => arch !== 'unknown');
}

export async function configAt(ref: string, arch: string): Promise<any> {
  return JSON.parse(
    await run('skopeo', ['inspect', '--config', '--tls-verify=false', `--override-arch=${arch}`, transport(ref)]),
  );
}

export async function tagsAt(repository: string): Promise<string[]> {
  return JSON.parse(await run('skopeo', ['list-tags', '--tls-verify=false', transport(repository)])).Tags.sort();
}

/** Fetches and checks every manifest and blob of every platform. */
export async function copyWhole(ref: string): Promise<void> {
  using folder = new Folder();
  await run('skopeo', [
    'copy',
    '--all',
    '--preserve-digests',
    '--src-tls-verify=false',
    transport(ref),
    `dir:${folder.file('copy')}`,
  ]);
}
