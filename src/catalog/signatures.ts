import { verify, type KeyObject } from 'node:crypto';
import { digestAlgorithm, digestHex, type Digest } from '../base/names/digest.js';
import { packArtifact } from '../oci/artifact.js';
import type { Attachment } from '../oci/attachments.js';
import { readBlob, writeBlob } from '../oci/content.js';
import type { Descriptor, Manifest } from '../oci/manifest.js';
import { isObject, parseObject } from '../oci/parse-manifest.js';
import type { Store } from '../oci/store.js';

const BUNDLE_TYPE = 'application/vnd.dev.sigstore.bundle.v0.3+json';
/** An attestation is the same kind of bundle with another predicate. */
const SIGNATURE_PREDICATE = 'https://sigstore.dev/cosign/sign/v1';
const PREDICATE = 'dev.sigstore.bundle.predicateType';
/** Marks a signature as ours, and says which key made it. */
const SIGNER = 'dev.imgbuild.signer';
const MAX_BUNDLE_BYTES = 1024 * 1024;

/** Undefined for anything but a signature that imgbuild attached. */
export function signerOf(manifest: Manifest | undefined): string | undefined {
  return manifest?.body.artifactType === BUNDLE_TYPE ? manifest.body.annotations?.[SIGNER] : undefined;
}

/** Anyone's, in cosign's present form or its older one. It goes by what the attachment claims, and checks nothing. */
export function isSignature({ manifest: { body }, tag }: Attachment): boolean {
  const isBundle = body.artifactType === BUNDLE_TYPE;
  return isBundle ? body.annotations?.[PREDICATE] === SIGNATURE_PREDICATE : tag?.endsWith('.sig') === true;
}

/** Everyone's signatures and attestations. */
export async function listBundles(store: Store, subject: Digest): Promise<Manifest[]> {
  return (await store.referrers.list(subject)).filter(({ body: { artifactType, layers } }) => {
    return artifactType === BUNDLE_TYPE && (layers?.[0]?.size ?? Infinity) <= MAX_BUNDLE_BYTES;
  });
}

export async function readBundle(store: Store, { body }: Manifest): Promise<Buffer> {
  const file = body.layers?.[0];
  return file ? readBlob(store, file, MAX_BUNDLE_BYTES) : Buffer.alloc(0);
}

/** In cosign's own layout. There is no plain form, because cosign would not find that. */
export async function attachSignature(
  store: Store,
  subject: Descriptor,
  bundle: Buffer,
  signer: string,
): Promise<Manifest> {
  const manifest = await packArtifact(store, {
    artifactType: BUNDLE_TYPE,
    layers: [await writeBlob(store, BUNDLE_TYPE, bundle)],
    subject,
    annotations: {
      'dev.sigstore.bundle.content': 'dsse-envelope',
      [PREDICATE]: SIGNATURE_PREDICATE,
      [SIGNER]: signer,
    },
  });
  await store.putManifest(manifest);
  await store.referrers.register(subject.digest, [manifest]);
  return manifest;
}

/** Whether the bundle is this key's signature of this digest, and not merely an attestation. */
export function isSignedBy(bundle: Buffer, subject: Digest, key: KeyObject): boolean {
  const envelope = parseObject(bundle)?.dsseEnvelope;
  const { payload, payloadType, signatures } = isObject(envelope) ? envelope : {};
  if (typeof payload !== 'string' || typeof payloadType !== 'string' || !Array.isArray(signatures)) return false;
  const content = Buffer.from(payload, 'base64');
  const { predicateType, subject: subjects } = parseObject(content) ?? {};
  const isAbout = (each: unknown): boolean =>
    isObject(each) && isObject(each.digest) && each.digest[digestAlgorithm(subject)] === digestHex(subject);
  if (predicateType !== SIGNATURE_PREDICATE || !Array.isArray(subjects) || !subjects.some(isAbout)) return false;
  const header = `DSSEv1 ${Buffer.byteLength(payloadType)} ${payloadType} ${content.length} `;
  const signed = Buffer.concat([Buffer.from(header), content]);
  const hashes = key.asymmetricKeyType === 'ed25519' ? [null] : ['sha256', 'sha384', 'sha512'];
  return signatures
    .filter(isObject)
    .some(({ sig }) => hashes.some((hash) => verify(hash, signed, key, Buffer.from(String(sig), 'base64'))));
}
