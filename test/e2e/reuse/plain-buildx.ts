import { createHash, randomUUID } from 'node:crypto';
import { createReadStream, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { createGunzip } from 'node:zlib';
import tar from 'tar-stream';
import { expect } from 'vitest';
import { run } from '../../support/cli.js';
import { Folder } from '../../support/project.js';

/** What an image holds. Times are left out. */
export interface Content {
  files: Record<string, string>;
  config: { Env?: string[]; Labels?: Record<string, string> };
}

export interface PlainBuild {
  dockerfile: string;
  context: string;
  /** Folders of the project. */
  contexts?: Record<string, string>;
  args?: Record<string, string>;
  labels?: Record<string, string>;
}

/** One `docker buildx build`, with nothing of imgbuild's in between. */
export async function buildPlainly(project: Folder, build: PlainBuild): Promise<Content> {
  using work = new Folder();
  // BuildKit knows a folder by its name, and a file in it by its size and time, so every build gets new names.
  const copy = async (folder: string) => {
    const own = work.file(randomUUID());
    await run('cp', ['-a', project.file(folder), own]);
    return own;
  };
  const contexts = await Promise.all(
    Object.entries(build.contexts ?? {}).map(async ([name, at]) => [name, await copy(at)]),
  );
  const pairs = (flag: string, values: object = {}) =>
    Object.entries(values).map((pair) => `--${flag}=${pair.join('=')}`);
  await run('docker', [
    ...['buildx', 'build', '--network=host', '--provenance=false', '--platform=linux/amd64'],
    `--file=${join(await copy(join(build.dockerfile, '..')), basename(build.dockerfile))}`,
    `--output=type=oci,tar=false,dest=${work.file('out')}`,
    ...pairs('build-context', Object.fromEntries(contexts)),
    ...pairs('build-arg', build.args),
    ...pairs('label', build.labels),
    await copy(build.context),
  ]);
  return await readContent(`oci:${work.file('out')}@${JSON.parse(work.read('out/index.json')).manifests[0].digest}`);
}

/** Reads `oci:FOLDER@DIGEST` from the disk. */
export async function readContent(ref: string): Promise<Content> {
  const [layout, root] = ref.replace(/^oci:/, '').split('@') as [string, string];
  const blob = ({ digest }: { digest: string }) => join(layout, 'blobs', digest.replace(':', '/'));
  const json = (descriptor: { digest: string }) => JSON.parse(readFileSync(blob(descriptor), 'utf8'));
  const top = json({ digest: root });
  const manifest = top.manifests ? json(top.manifests[0]) : top;
  const files: Content['files'] = {};
  for (const layer of manifest.layers ?? []) {
    for await (const entry of createReadStream(blob(layer)).pipe(createGunzip()).pipe(tar.extract())) {
      const { name, type, mode, uid, gid, linkname } = entry.header;
      const bytes = await buffer(entry);
      const content = bytes.length < 2000 ? bytes.toString('latin1') : createHash('sha256').update(bytes).digest('hex');
      files[name] = [type, mode?.toString(8), uid, gid, linkname, content].join(' ');
    }
  }
  return { files, config: json(manifest.config).config };
}

/** The same files and settings, and every label that the plain build has. */
export function expectSameImage(ours: Content, plain: Content, story?: string): void {
  const { Labels: labels = {}, ...settings } = ours.config;
  const { Labels: plainLabels = {}, ...plainSettings } = plain.config;
  expect({ files: ours.files, settings }, story).toEqual({ files: plain.files, settings: plainSettings });
  expect(labels, story).toMatchObject(plainLabels);
}
