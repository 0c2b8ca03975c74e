import { createWriteStream } from 'node:fs';
import { mkdir, rm } from 'node:fs/promises';
import path from 'node:path';
import { pipeline } from 'node:stream/promises';
import pLimit from 'p-limit';
import { pathInside } from '../base/files/tree.js';
import { digestHex, hashContent } from '../base/names/digest.js';
import { archSlug, type Arch } from '../base/names/platform.js';
import { artifactFileName, openArtifactFile } from '../oci/artifact.js';
import type { StoredVerdict } from '../catalog/verdicts/store.js';
import { attempt } from '../base/attempt.js';

const DOWNLOADS_AT_ONCE = 8;
const MAX_NAME_LENGTH = 100;

/** The verdicts of one suite on one image. */
export interface KeptResults {
  readonly date: string;
  readonly suite: string;
  readonly flavor: string;
  readonly arch: Arch;
  readonly verdicts: readonly StoredVerdict[];
}

/** Writes `results/` and `logs/`, and gives the files' paths. Other dates stay, so that TensorBoard can compare them. */
export async function writeResults(
  folder: string,
  kept: readonly KeptResults[],
  { signal, warn, isUploaded }: { signal: AbortSignal; warn: (message: string) => void; isUploaded?: boolean },
): Promise<string[]> {
  const downloads = new Map<string, () => Promise<void>>();
  for (const { date, suite, flavor, arch, verdicts } of kept) {
    const place = (kind: string, cell = ''): string =>
      path.join(folder, kind, date, suite, flavor, archSlug(arch), cellFolder(cell));
    // TensorBoard would merge the event files of an earlier run into this one's.
    if (verdicts.length > 0)
      for (const kind of ['results', 'logs']) await rm(place(kind), { recursive: true, force: true });
    for (const { verdict, store, manifest } of verdicts) {
      for (const layer of manifest.body.layers ?? []) {
        const title = artifactFileName(layer);
        const isResult = title.startsWith('results/');
        if (!isResult && title !== 'output.log') continue;
        const name = title.replace(/^results\//, '');
        const file = pathInside(
          place(isResult ? 'results' : 'logs', verdict.cell),
          isUploaded ? uploadName(name) : name,
        );
        if (file)
          downloads.set(file, async () => pipeline(await openArtifactFile(store, layer), createWriteStream(file)));
        else warn(`${flavor} ${arch} ${suite}: the kept file ${title} leads out of its folder, and is left out`);
      }
    }
  }
  const written = await pLimit(DOWNLOADS_AT_ONCE).map(downloads, async ([file, download]) => {
    await mkdir(path.dirname(file), { recursive: true });
    const fault = await attempt<unknown>(signal, download, (reason) => reason);
    if (typeof fault !== 'string') return [file];
    warn(`cannot fetch ${path.relative(folder, file)}: ${fault}`);
    await rm(file, { force: true });
    return [];
  });
  return written.flat();
}

/** GitHub refuses a whole artifact if one of its paths has such a character. */
function uploadName(name: string): string {
  return name.replace(/[":<>|*?\r\n]/g, (char) => (char === '*' ? '%2A' : encodeURIComponent(char)));
}

/** `X64=1,shard-2-of-4`. A name that loses something on the way gets a hash, so that no two cells share a folder. */
export function cellFolder(cell: string): string {
  const spelled = cell.replace(/shard (\d+)\/(\d+)$/, 'shard-$1-of-$2').replaceAll(' ', ',');
  const safe = spelled.replace(/[^\w=,.+-]/g, '_').slice(0, MAX_NAME_LENGTH);
  return safe === spelled ? safe : `${safe}-${digestHex(hashContent(cell)).slice(0, 8)}`;
}
