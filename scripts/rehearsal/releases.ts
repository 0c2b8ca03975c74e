import path from 'node:path';
import { appendFiles } from './files.js';
import type { StandIn } from './stand-in.js';

/** Writes what cuda/furnish.sh packs as a stand-in's released packages: their files, wheels.txt and sdists/. */
export async function writeRelease(folder: string, { files, released }: StandIn, version: string): Promise<void> {
  if (!released) return;
  await appendFiles(folder, files);
  for (const wheel of released.wheels) {
    await appendFiles(folder, {
      [`${wheel.replaceAll('-', '_')}/__init__.py`]: "REVISION = 'release'\n",
      'wheels.txt': `${wheel}=${version}\n`,
    });
  }
  for (const [name, content] of Object.entries(released.sdists ?? {})) {
    await appendFiles(path.join(folder, 'sdists', `${name}-${version}`), content);
  }
}
