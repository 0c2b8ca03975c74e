import type { Run } from '../../run/run.js';
import { selectSeveral, type SeveralFlavors } from '../../run/several.js';
import { listHistory, type History } from '../promote/history.js';
import { forEachFlavor, type SeveralResult } from './each-flavor.js';

export type HistoriesOptions = SeveralFlavors & { readonly channel?: string };

export function listHistories(run: Run, options: HistoriesOptions): Promise<SeveralResult<History>> {
  return forEachFlavor(run, selectSeveral(run.project, options), {
    work: ({ name }) => listHistory(run, { flavor: name, channel: options.channel }),
  });
}
