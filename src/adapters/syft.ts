import path from 'node:path';
import { failure } from '../base/errors.js';
import type { RunContext } from '../base/events.js';
import { readBytes } from '../base/files/read.js';
import { inTemporaryFolder } from '../base/files/temporary.js';
import { lastWords, runProgram } from '../base/process.js';
import { MAX_JSON_BYTES } from '../oci/artifact.js';
import { copyContent } from '../oci/copy.js';
import type { PlatformImage } from '../oci/image.js';
import { LayoutStore } from '../oci/layout/store.js';

export const INSTALL_SYFT = 'Install syft, and add it to PATH: https://github.com/anchore/syft';

/** The image's SPDX document. syft reads a copy, so it needs no login, and any store will do. */
export function scanImage({ store, manifest }: PlatformImage, name: string, context: RunContext): Promise<Buffer> {
  const { digest } = manifest.descriptor;
  return inTemporaryFolder(async (folder) => {
    // syft takes only a layout that holds one plain image.
    const layout = new LayoutStore({ kind: 'layout', path: path.join(folder, 'image') }, context);
    await copyContent(store, layout, manifest.descriptor);
    await layout.putManifest(manifest, { tag: 'image' });
    const source = ['oci-dir:image', `--source-name=${name}`, `--source-version=${digest}`];
    const result = await runProgram('syft', ['scan', ...source, '--output=spdx-json=sbom.json'], {
      env: { SYFT_CHECK_FOR_APP_UPDATE: 'false', ...context.env, TMPDIR: folder },
      signal: context.signal,
      cwd: folder,
    });
    const limits = { maxBytes: MAX_JSON_BYTES, shownAs: `the SBOM of ${digest}` };
    const document = result.exitCode === 0 ? await readBytes(path.join(folder, 'sbom.json'), limits) : undefined;
    if (document?.length) return document;
    throw failure('sbom-failed', `syft could not list the packages of ${digest}: ${lastWords(result)}`, {
      hint: 'Check that the temporary folder has room for the image, packed and unpacked, and run the command again.',
    });
  });
}

export async function readSyftVersion({ env, signal }: RunContext): Promise<string> {
  const result = await runProgram('syft', ['--version'], { env, signal });
  if (result.exitCode === 0) return result.stdout.trim();
  throw failure('sbom-failed', `syft does not run: ${lastWords(result)}`, { hint: INSTALL_SYFT });
}
