import type { ErrorCode } from '../../base/error-codes.js';
import { ImgbuildError } from '../../base/errors.js';
import { VERDICT_TYPE } from '../../catalog/verdicts/artifact-type.js';
import { artifactFileName, artifactTypeOf, isTypeRefusal, noteEmptyFile, toPlainForm } from '../../oci/artifact.js';
import { copyAttachments, type Attachment } from '../../oci/attachments.js';
import { encodeManifest, MediaType, type Manifest } from '../../oci/manifest.js';
import type { Store } from '../../oci/store.js';

/** Another try would meet the same answer. A passing fault fails the release, which a rerun then completes. */
const REFUSALS: readonly ErrorCode[] = [
  'manifest-rejected',
  'manifest-invalid',
  'registry-refused',
  'tag-immutable',
  'unauthorized',
];

/**
 * Attaches verdicts to a release, each in a form that the registry takes. Gives the first refusal that remains.
 * These copies are for other tools. imgbuild reads the verdicts in staging, so a release does not depend on them.
 */
export async function copyVerdicts(verdicts: readonly Attachment[], target: Store): Promise<ImgbuildError | undefined> {
  if (!(await tryToCopy(verdicts, target))) return undefined;
  const refusals = [];
  for (const verdict of verdicts) refusals.push(await copyInAnyForm(verdict, target));
  return refusals.find(Boolean);
}

async function copyInAnyForm(verdict: Attachment, target: Store): Promise<ImgbuildError | undefined> {
  // Someone's signature on a verdict is not ours to rewrite.
  if (artifactTypeOf(verdict.manifest) !== VERDICT_TYPE) return tryToCopy([verdict], target);
  const tryAs = (manifest: Manifest): Promise<ImgbuildError | undefined> =>
    tryToCopy([{ ...verdict, manifest, original: verdict.original ?? verdict.manifest.descriptor }], target);
  const typed = withoutEmptyBlobs(verdict.manifest);
  const refusal = await tryAs(typed);
  return isTypeRefusal(refusal) ? tryAs(toPlainForm(typed)) : refusal;
}

/** Earlier versions stored a silent suite's log as one. */
function withoutEmptyBlobs(manifest: Manifest): Manifest {
  if (!manifest.body.layers?.some(({ size }) => size === 0)) return manifest;
  const layers = manifest.body.layers.map((layer) => (layer.size > 0 ? layer : noteEmptyFile(artifactFileName(layer))));
  return encodeManifest({ ...manifest.body, mediaType: MediaType.ociManifest, layers });
}

async function tryToCopy(attachments: readonly Attachment[], target: Store): Promise<ImgbuildError | undefined> {
  try {
    await copyAttachments(attachments, target);
    return undefined;
  } catch (error) {
    if (error instanceof ImgbuildError && REFUSALS.includes(error.code)) return error;
    throw error;
  }
}
