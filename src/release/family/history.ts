import type { Run } from '../../run/run.js';
import { selectSeveral, type SeveralFlavors } from '../../run/several.js';
import { checkLimit, listHistory, type History, type HistoryOptions } from '../promote/history.js';
import { forEachFlavor, type SeveralResult } from './each-flavor.js';

export type HistoriesOptions = SeveralFlavors & Omit<HistoryOptions, 'flavor'>;

export async function listHistories(run: Run, options: HistoriesOptions): Promise<SeveralResult<History>> {
  checkLimit(options.limit);
  return forEachFlavor(run, selectSeveral(run.project, options), {
    work: ({ name }) => listHistory(run, { flavor: name, channel: options.channel, limit: options.limit }),
  });
}
