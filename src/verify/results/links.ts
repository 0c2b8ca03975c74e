import path from 'node:path';
import { failure } from '../../base/errors.js';
import { filesIn } from '../kept-files.js';
import { isResultFile } from './collect.js';

/**
 * Links are not fetched. That loses nothing if one is only another name for a report that was. `links` and `places` have the
 * paths that the test saw, and `folder` holds what was fetched from those places.
 */
export async function refuseLostReports(
  links: ReadonlyMap<string, string>,
  places: readonly string[],
  folder: string,
): Promise<void> {
  const linkedReports = [...links].filter(([link]) => isResultFile(link));
  if (linkedReports.length === 0) return;
  const fetched = [...(await filesIn(folder)).values()];
  const reports = new Set(fetched.filter(isResultFile).map((file) => path.basename(file)));
  for (const [link, target] of linkedReports) {
    const file = path.posix.resolve(path.posix.dirname(link), target);
    const isInside = places.some((place) => `${file}/`.startsWith(path.posix.join(place, '/')));
    if (isInside && reports.has(path.posix.basename(file))) continue;
    throw failure('results-not-fetched', `${link} is a link to ${target}, which is not among the results`, {
      hint: 'Copy that file to $IMGBUILD_RESULTS instead.',
    });
  }
}
