import { allFinished, groupBy } from '../../base/collections.js';
import { separateVerdicts } from '../../catalog/verdicts/referrers.js';
import { copyAttachments } from '../../oci/attachments.js';
import { copyContent, copyRewritten, missingBlobs } from '../../oci/copy.js';
import type { Descriptor, Manifest } from '../../oci/manifest.js';
import type { AssemblyPart } from './assembly.js';
import type { DestinationPlan } from './plan.js';
import { copyVerdicts } from './verdict-copies.js';

function isDelivered({ changes, needsRepair }: DestinationPlan): boolean {
  return !needsRepair && changes.some(({ action }) => action === 'keep');
}

/** Copies everything by digest and signs it, so that a tag finds its image complete. Gives the new signatures and SBOMs. */
export async function deliver(plan: DestinationPlan, warn: (message: string) => void): Promise<Manifest[]> {
  const { store: target, assembly, attachments, additions, changes } = plan;
  const options = { assumeEmpty: plan.isNew };
  const copyPart = ({ store, descriptor, converted, spares }: AssemblyPart): Promise<void> =>
    converted
      ? copyRewritten(store, target, converted, options)
      : copyContent(store, target, descriptor, { ...options, spares });
  if (!isDelivered(plan)) {
    await allFinished(assembly.parts.map(copyPart));
    // The first tag write brings the index along, but a signature needs its subject before that.
    const canWait = additions.length === 0 && changes.some(({ action }) => action !== 'hold');
    if (!canWait && !(await target.resolve(assembly.root.descriptor.digest))) await target.putManifest(assembly.root);
  }
  const { verdicts, others } = separateVerdicts(attachments);
  await copyAttachments(others, target);
  const refusal = await copyVerdicts(verdicts, target);
  if (refusal) warn(`not every verdict could be attached to the release, and staging keeps them: ${refusal.message}`);
  return allFinished(additions.map((add) => add()));
}

/** Another process may have replaced a `sha256-HEX` index just after this one had read its own entries back. */
export async function confirmListed({ store }: DestinationPlan, added: readonly Manifest[]): Promise<void> {
  const bySubject = groupBy(added, ({ body }) => body.subject?.digest);
  await allFinished([...bySubject].map(async ([subject, own]) => subject && store.referrers.register(subject, own)));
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
