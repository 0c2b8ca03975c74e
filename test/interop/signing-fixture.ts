import { chmodSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import tar from 'tar-stream';
import { run, start } from '../support/cli.js';
import { ARCHS, type ProjectFixture } from '../support/project-fixture.js';
import type { Folder } from '../support/project.js';

const SIGNATURE = 'https://sigstore.dev/cosign/sign/v1';
export const PASSWORD = 'correct horse battery';
export const OFFLINE = ['--signing-config=signing-config.json', '--trusted-root=trusted-root.json'];

export interface Signing {
  /** For imgbuild.yaml. */
  keys: { sign: { key: string; args: string[] }; sbom: true };
  /** Runs a program that must succeed, in the folder. */
  tool(program: string, ...args: string[]): Promise<string>;
  /** What `cosign verify` accepts for the reference as signed, and not merely as attested: one digest for each signature. */
  signedDigests(reference: string, ...flags: string[]): Promise<string[]>;
  /** Pulls the amd64 image's SBOM with oras, and gives its path. */
  sbomOf(reference: string): Promise<string>;
  /** The arguments of each start of cosign or syft since the last call. */
  takeStarts(): string[];
}

/** Follows docs/how-to-sign.md in the folder, and adds the password to its environment. */
export async function useSigning({ folder }: { folder: Folder }): Promise<Signing> {
  const offline = { SYFT_CHECK_FOR_APP_UPDATE: 'false', GRYPE_CHECK_FOR_APP_UPDATE: 'false' };
  for (const program of ['cosign', 'syft']) {
    const real = await run('sh', ['-c', `command -v ${program}`]);
    const script = `#!/bin/sh\necho "${program} $*" >>'${folder.file('starts')}'\nexec '${real}' "$@"\n`;
    folder.write({ [`bin/${program}`]: script, starts: '' });
    chmodSync(folder.file(`bin/${program}`), 0o755);
  }
  const PATH = `${folder.file('bin')}:${process.env.PATH}`;
  folder.env = { ...folder.env, ...offline, GRYPE_DB_AUTO_UPDATE: 'false', COSIGN_PASSWORD: PASSWORD, PATH };
  const options = () => ({ cwd: folder.path, env: { ...folder.env, PATH: process.env.PATH } });
  const tool = (program: string, ...args: string[]) => run(program, args, options());
  await tool('cosign', 'generate-key-pair');
  await tool('cosign', 'signing-config', 'create', '--out=signing-config.json');
  await tool('cosign', 'trusted-root', 'create', '--out=trusted-root.json');
  return {
    keys: { sign: { key: 'cosign.key', args: OFFLINE }, sbom: true },
    tool,
    async signedDigests(reference, ...flags) {
      const own = ['--key=cosign.pub', '--trusted-root=trusted-root.json', '--insecure-ignore-tlog'];
      const { code, stdout } = await start('cosign', ['verify', ...own, ...flags, reference], options()).finished;
      return (code === 0 ? JSON.parse(stdout) : [])
        .filter(({ critical }: any) => critical.type === SIGNATURE)
        .map(({ critical }: any) => critical.image['docker-manifest-digest']);
    },
    async sbomOf(reference) {
      const wanted = ['--platform=linux/amd64', '--artifact-type=application/spdx+json', '--format=json'];
      const { manifests } = JSON.parse(await tool('oras', 'discover', '--plain-http', ...wanted, reference));
      await tool('oras', 'pull', '--plain-http', '--output=pulled', manifests[0].reference);
      return folder.file('pulled/sbom.spdx.json');
    },
    takeStarts() {
      const lines = folder.read('starts').split('\n').filter(Boolean);
      folder.write({ starts: '' });
      return lines;
    },
  };
}

/** Images that hold one Python package. */
export async function buildWithNumpy(fixture: ProjectFixture, version: string, date: string): Promise<void> {
  const pack = tar.pack();
  const name = `usr/lib/python3/site-packages/numpy-${version}.dist-info/METADATA`;
  pack.entry({ name }, `Metadata-Version: 2.1\nName: numpy\nVersion: ${version}\n`);
  pack.finalize();
  const archives = [await buffer(pack)];
  const labels = { 'dev.imgbuild.flavor': 'jax', 'dev.imgbuild.stage': 'final' };
  for (const arch of ARCHS)
    fixture.record('jax', arch, { date, ref: (await fixture.push({ arch, archives, labels, attested: true })).ref });
}
