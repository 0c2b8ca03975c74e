import { hashContent, shortDigest } from '../base/names/digest.js';
import type { ImageId } from '../base/names/image.js';

export function buildJobId({ flavor, stage, arch }: ImageId): string {
  return jobId('build', flavor, stage, arch);
}

export function testJobId(flavor: string, suite: string, arch: string): string {
  return jobId('test', flavor, suite, arch);
}

/** GitHub takes under 100 letters, digits, `-` and `_`. A hash keeps apart the names that this would make alike. */
export function jobId(...builder: string[]): string {
  const plain = builder.join('_');
  if (plain.length < 90 && builder.every((part) => /^[a-z0-9-]+$/.test(part))) return plain;
  return `${plain.replace(/[^\w-]/g, '-').slice(0, 80)}_${shortDigest(hashContent(builder.join(' '))).slice(0, 6)}`;
}
