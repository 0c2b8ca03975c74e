import { archSlug, type Arch } from '../base/names/platform.js';
import type { Product } from '../catalog/staged-images.js';

/** Names the files that this machine keeps of one image or artifact. */
export function productFileName({ flavor, stage, arch }: Product): string {
  return `${flavor}-${stage}-${archSlug(arch)}`;
}

export function buildLogName(product: Product, mock: boolean): string {
  return `${mock ? 'mock-' : ''}${productFileName(product)}.log`;
}

/** How the names of a suite's logs start. With a cell, only a part that is unique to the process follows. */
export function testLogPrefix(flavor: string, suite: string, arch: Arch, cell = ''): string {
  const readable = `${flavor}-${suite}-${arch}-${cell}`.replace(/[^\w.=]+/g, '-').replace(/-$/, '');
  return `test-${readable.slice(0, 150)}-`;
}
