import { createWriteStream } from 'node:fs';
import { lstat, mkdir, readdir, rename } from 'node:fs/promises';
import path from 'node:path';
import { pipeline } from 'node:stream/promises';
import pLimit from 'p-limit';
import { failure } from '../base/errors.js';
import { unlessMissing } from '../base/files/read.js';
import { inTemporaryFolder } from '../base/files/temporary.js';
import { pathInside, relativeName } from '../base/files/tree.js';
import { artifactFileName, openArtifactFile, putArtifact, uploadArtifactFile } from '../oci/artifact.js';
import type { Descriptor, Manifest } from '../oci/manifest.js';
import type { Store } from '../oci/store.js';
import { Label } from '../catalog/labels.js';
import type { FingerprintedBuild } from './fingerprint-build.js';
import type { BuildContext } from './build-context.js';

const FILES_TYPE = 'application/vnd.imgbuild.files.v1';
const EXECUTABLE = 'dev.imgbuild.executable';
const MAX_FILES = 1000;

/** One layer a file, which is what `oras pull` expects. */
export async function packFolder(
  store: Store,
  folder: string,
  { job, fingerprint }: FingerprintedBuild,
  { date }: BuildContext,
): Promise<Manifest> {
  const entries = (await unlessMissing(readdir(folder, { recursive: true, withFileTypes: true }))) ?? [];
  const found = entries.filter((entry) => !entry.isDirectory());
  const relativePath = (entry: (typeof found)[number]): string =>
    relativeName(folder, path.join(entry.parentPath, entry.name));
  const odd = found.find((entry) => !entry.isFile());
  if (found.length === 0 || found.length > MAX_FILES || odd) {
    const fault = odd ? `${relativePath(odd)}, which is not a plain file` : `${found.length} files`;
    throw failure('artifact-invalid', `the stage ${job.target.name ?? ''} holds ${fault}`, {
      hint: `Start it FROM scratch, and copy in 1 to ${MAX_FILES} plain files.`,
    });
  }
  const layers = await pLimit(4).map(found.map(relativePath).sort(), async (name): Promise<Descriptor> => {
    const file = path.join(folder, name);
    const layer = await uploadArtifactFile(store, name, file);
    return (await lstat(file)).mode & 0o100
      ? { ...layer, annotations: { ...layer.annotations, [EXECUTABLE]: 'true' } }
      : layer;
  });
  const annotations = {
    [Label.flavor]: job.flavor.name,
    [Label.stage]: job.product.stage,
    [Label.fingerprint]: fingerprint,
    [Label.date]: date,
  };
  return putArtifact(store, { artifactType: FILES_TYPE, layers, annotations });
}

/** Gives the paths written. A file appears only once it is whole and checked. */
export function unpackFolder(store: Store, { body }: Manifest, folder: string, signal: AbortSignal): Promise<string[]> {
  const unpack = (drafts: string): Promise<string[]> =>
    pLimit(4).map(body.layers ?? [], async (layer, index) => {
      const title = artifactFileName(layer);
      const file = pathInside(folder, title);
      if (file === undefined) {
        throw failure('artifact-invalid', `the artifact names a file outside its folder: "${title}"`);
      }
      const draft = path.join(drafts, String(index));
      const mode = layer.annotations?.[EXECUTABLE] ? 0o777 : 0o666;
      await pipeline(await openArtifactFile(store, layer), createWriteStream(draft, { mode }), { signal });
      await mkdir(path.dirname(file), { recursive: true });
      await rename(draft, file);
      return file;
    });
  return inTemporaryFolder(unpack, folder);
}
