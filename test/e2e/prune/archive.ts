import * as imgbuild from '../../../src/index.js';
import type { Store } from '../../../src/oci/store.js';
import { testEnv } from '../../support/cli.js';
import { pushImage, pushIndex, type PushedImage } from '../../support/images.js';
import type { Folder } from '../../support/project.js';

export const TODAY = '2026-03-01';
export const RETENTION = { dated: '30d', staging: '14d', keepLast: 2 };

export function daysAgo(days: number): string {
  return new Date(Date.parse(TODAY) - days * 86_400_000).toISOString().slice(0, 10);
}

function labelsOf(flavor: string, extra: Record<string, string> = {}): Record<string, string> {
  return { 'dev.imgbuild.flavor': flavor, 'dev.imgbuild.stage': 'final', ...extra };
}

/** Pushes made-up releases, each image once. Equal editions are the same image. */
export class Archive {
  readonly #images = new Map<string, Promise<PushedImage>>();

  constructor(readonly store: Store) {}

  /** `owner` is the flavor in its labels, if any. */
  async release(tag: string, owner: string | undefined, amd64: unknown, arm64: unknown = amd64): Promise<string> {
    const images = Object.entries({ amd64, arm64 }).map(([arch, edition]) => {
      const layers = ['shared', `${owner} ${arch} ${edition}`];
      const image =
        this.#images.get(layers[1]!) ?? pushImage(this.store, { arch, layers, labels: owner ? labelsOf(owner) : {} });
      this.#images.set(layers[1]!, image);
      return image;
    });
    return (await pushIndex(this.store, await Promise.all(images), { tag })).digest;
  }
}

export function prune(folder: Folder, options: object = {}): Promise<imgbuild.PruneResult> {
  return imgbuild.prune({ cwd: folder.path, env: testEnv(folder.env), date: TODAY, yes: true, ...options });
}

export function removedBy({ repositories }: imgbuild.PruneResult): string[] {
  return repositories.flatMap(({ removed }) => removed).sort();
}
