import * as z from 'zod';
import { parseStored } from '../../base/files/stored.js';
import type { Digest } from '../../base/names/digest.js';
import { putArtifact } from '../../oci/artifact.js';
import { manifestName } from '../../oci/content.js';
import { parseObject } from '../../oci/parse-manifest.js';
import type { Store } from '../../oci/store.js';

const LEASE_VERSION = 1;
const LEASE_TYPE = 'application/vnd.imgbuild.lease.v1';
const ANNOTATION = 'dev.imgbuild.lease';

/** The other commands have a number in place of `prune`. The tags are reused, since not every registry can delete one. */
export const PRUNE_TAG = 'imgbuild-lease-prune';

export interface LeaseTiming {
  readonly renewMs: number;
  /** A lease that has not changed for this long belongs to a command that was killed. */
  readonly staleMs: number;
  readonly pollMs: number;
}

export const LEASE_TIMING: LeaseTiming = { renewMs: 15_000, staleMs: 60_000, pollMs: 2000 };

const leaseSchema = z.object({
  version: z.literal(LEASE_VERSION),
  /** Absent once the lease has ended. */
  holder: z
    .object({
      command: z.string(),
      machine: z.string(),
      pid: z.number().int().positive(),
      /** Changes with each renewal. */
      beat: z.number(),
      /** Far enough ahead that clocks may differ. It only saves waiting for a command that was killed long ago. */
      expires: z.string(),
    })
    .optional(),
  id: z.string().optional(),
});

export type Lease = z.output<typeof leaseSchema>;

export interface StoredLease extends Lease {
  readonly digest: Digest;
}

export function formatLeaseTag(slot: number): string {
  return `imgbuild-lease-${slot}`;
}

export function isLeaseTag(tag: string): boolean {
  return /^imgbuild-lease-(\d+|prune)$/.test(tag);
}

export async function readLease(store: Store, tag: string): Promise<StoredLease | undefined> {
  const manifest = await store.getManifest(tag);
  if (!manifest) return undefined;
  const value = parseObject(Buffer.from(manifest.body.annotations?.[ANNOTATION] ?? ''));
  const about = { file: manifestName(store, tag), noun: 'lease', hint: 'Delete that tag.' };
  return { ...parseStored(leaseSchema, LEASE_VERSION, value, about), digest: manifest.descriptor.digest };
}

export async function writeLease(store: Store, tag: string, lease: Omit<Lease, 'version'>): Promise<Digest> {
  const annotations = { [ANNOTATION]: JSON.stringify({ version: LEASE_VERSION, ...lease }) };
  const manifest = await putArtifact(store, { artifactType: LEASE_TYPE, layers: [], annotations }, { tag });
  return manifest.descriptor.digest;
}
