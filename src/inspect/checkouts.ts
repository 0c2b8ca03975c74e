import path from 'node:path';
import { hideCredentials } from '../base/names/url.js';
import { Once } from '../base/once.js';
import { COMMIT } from '../config/sources/manifest.js';
import type { PinSummary } from '../config/sources/pins.js';
import type { PlatformImage } from '../oci/image.js';
import { readLayerFiles, type LayerFiles } from './layer-files.js';

const GIT_FILE = /^(HEAD|config|packed-refs|refs\/heads\/.+)$/;

/** Reads which commit a folder has checked out, from the top layer down and no further than it must. */
export class Checkouts {
  readonly #gitFolders: readonly string[];
  readonly #layers = new Once<LayerFiles>();

  constructor(folders: readonly string[]) {
    this.#gitFolders = folders.map((folder) => path.posix.resolve('/', folder, '.git'));
  }

  /** By each folder's last name. One that is no checkout in this image is left out. */
  async of(image: PlatformImage): Promise<Record<string, PinSummary>> {
    const pins: Record<string, PinSummary> = {};
    for (const folder of this.#gitFolders) {
      const read = (name: string): Promise<string | undefined> => this.#read(image, `${folder}/${name}`);
      const head = (await read('HEAD'))?.trim();
      const ref = /^ref: (\S+)$/.exec(head ?? '')?.[1];
      const packed = async (): Promise<string | undefined> =>
        (await read('packed-refs'))
          ?.split('\n')
          .find((line) => line.endsWith(` ${ref ?? ''}`))
          ?.split(' ')[0];
      const commit = ref === undefined ? head : ((await read(ref))?.trim() ?? (await packed()));
      if (commit === undefined || !COMMIT.test(commit)) continue;
      const url = /\[remote "origin"\][^[]*?\burl\s*=\s*(\S+)/.exec((await read('config')) ?? '')?.[1];
      pins[path.posix.basename(path.posix.dirname(folder))] = { commit, url: url && hideCredentials(url) };
    }
    return pins;
  }

  async #read({ store, manifest }: PlatformImage, file: string): Promise<string | undefined> {
    const isWanted = (name: string): boolean =>
      this.#gitFolders.some((folder) => name.startsWith(`${folder}/`) && GIT_FILE.test(name.slice(folder.length + 1)));
    for (const layer of manifest.body.layers?.toReversed() ?? []) {
      const { files, hidden } = await this.#layers.run(layer.digest, () => readLayerFiles(store, layer, isWanted));
      if (files.has(file) || hidden.some((place) => `${file}/`.startsWith(path.posix.join(place, '/'))))
        return files.get(file);
    }
    return undefined;
  }
}
