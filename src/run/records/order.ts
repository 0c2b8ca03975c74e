import * as z from 'zod';
import { readJson } from '../../base/files/read.js';
import { writeJson } from '../../base/files/write.js';
import type { Project } from '../../config/project/project.js';
import { stateFolder, statePath } from '../../config/project/state-folder.js';
import { recordOrder, type BuildRecord } from './record.js';

const lastOrderSchema = z.object({ version: z.literal(1), order: z.number() });

/**
 * A number for the records of a command that starts now. It is above that of every record which the command can see,
 * and of every earlier command in this checkout, so that a clock that was fast does not make an old build the newest.
 */
export async function takeNextOrder(
  project: Project,
  run: BuildRecord['run'],
  seen: readonly BuildRecord[],
): Promise<number> {
  const file = statePath(project, 'record-order.json');
  // Without this file, the records themselves still give the order within their folder.
  const last = lastOrderSchema.safeParse(await readJson(file, { maxBytes: 1000 }).catch(() => undefined)).data;
  const highest = seen.reduce((most, record) => Math.max(most, recordOrder(record)), last?.order ?? 0);
  const order = Math.max(Date.parse(run.startedAt), highest + 1);
  await stateFolder(project);
  await writeJson(file, { version: 1, order });
  return order;
}
