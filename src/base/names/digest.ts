import { createHash } from 'node:crypto';

export type Digest = `${'sha256' | 'sha512'}:${string}`;

export function isDigest(text: unknown): text is Digest {
  return typeof text === 'string' && /^(sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128})$/.test(text);
}

export function digestAlgorithm(digest: Digest): 'sha256' | 'sha512' {
  return digest.startsWith('sha512:') ? 'sha512' : 'sha256';
}

export function digestHex(digest: Digest): string {
  return digest.slice(digest.indexOf(':') + 1);
}

export function hashContent(content: string | Uint8Array, algorithm: 'sha256' | 'sha512' = 'sha256'): Digest {
  return `${algorithm}:${createHash(algorithm).update(content).digest('hex')}`;
}

export function shortDigest(digest: Digest): string {
  return digestHex(digest).slice(0, 12);
}
