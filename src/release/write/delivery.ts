import { allFinished } from '../../base/collections.js';
import { separateVerdicts } from '../../catalog/verdicts/referrers.js';
import { copyAttachments } from '../../oci/attachments.js';
import { copyContent, copyRewritten, missingBlobs } from '../../oci/copy.js';
import type { Descriptor } from '../../oci/manifest.js';
import type { AssemblyPart } from './assembly.js';
import type { DestinationPlan } from './plan.js';
import { copyVerdicts } from './verdict-copies.js';

function isDelivered({ changes, needsRepair }: DestinationPlan): boolean {
  return !needsRepair && changes.some(({ action }) => action === 'keep');
}

/** Copies everything by digest, signatures included, so that a tag finds its image complete. */
export async function deliver(plan: DestinationPlan, warn: (message: string) => void): Promise<void> {
  const { store: target, assembly, attachments, changes } = plan;
  const options = { assumeEmpty: plan.isNew };
  const copyPart = ({ store, descriptor, converted, spares }: AssemblyPart): Promise<void> =>
    converted
      ? copyRewritten(store, target, converted, options)
      : copyContent(store, target, descriptor, { ...options, spares });
  if (!isDelivered(plan)) {
    await allFinished(assembly.parts.map(copyPart));
    // Otherwise the first tag write brings the index along.
    const getsTag = changes.some(({ action }) => action !== 'hold');
    if (!getsTag && !(await target.resolve(assembly.root.descriptor.digest))) await target.putManifest(assembly.root);
  }
  const { verdicts, others } = separateVerdicts(attachments);
  await copyAttachments(others, target);
  const refusal = await copyVerdicts(verdicts, target);
  if (refusal) warn(`not every verdict could be attached to the release, and staging keeps them: ${refusal.message}`);
}

/** The blobs that `deliver` would mount or send. */
export async function blobsToMove(plan: DestinationPlan): Promise<Descriptor[]> {
  const { store: target, assembly, attachments } = plan;
  const parts: AssemblyPart[] = [
    ...(isDelivered(plan) ? [] : assembly.parts),
    ...attachments.map(({ store, manifest, original }) => ({ store, descriptor: original ?? manifest.descriptor })),
  ];
  const missing = await Promise.all(
    parts.map(({ store, descriptor, spares }) => missingBlobs(store, target, descriptor, { spares })),
  );
  return [...new Map(missing.flat().map((blob) => [blob.digest, blob])).values()];
}
