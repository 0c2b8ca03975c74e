import path from 'node:path';
import { describeError, usageError } from '../base/errors.js';
import { readText, statIfExists } from '../base/files/read.js';
import { filesAt, relativeName } from '../base/files/tree.js';
import type { Arch } from '../base/names/platform.js';
import { verdictsOn } from '../catalog/verdicts/subjects.js';
import { decide } from '../catalog/verdicts/suite-status.js';
import type { Metrics } from '../catalog/verdicts/verdict.js';
import type { Flavor } from '../config/project/project.js';
import { projectPath } from '../config/project/recipes.js';
import type { Cell, Suite } from '../config/project/suite.js';
import { requireManifest } from '../oci/content.js';
import { findImage } from '../oci/image.js';
import { isObject } from '../oci/parse-manifest.js';
import { withMock, type Run } from '../run/run.js';
import type { Baseline } from './gates.js';
import { numbersIn, objectIn } from './results/slurm.js';

const MAX_BYTES = 50_000_000;

/** A folder has one file a case. A file has metrics by case, or one set for all. */
export async function readBaselineFiles({ baseline }: Suite, root: string): Promise<Baseline> {
  if (baseline === undefined || baseline === 'verified') return undefined;
  const place = projectPath(root, baseline);
  const read = async (file: string): Promise<Record<string, unknown>> => {
    const shownAs = relativeName(root, file);
    const text = (await readText(file, { maxBytes: MAX_BYTES, shownAs })) ?? '';
    try {
      return objectIn(text);
    } catch (error) {
      throw usageError('invalid-file', `is no baseline: ${describeError(error)}`, { location: { file: shownAs } });
    }
  };
  if (!(await statIfExists(place))?.isDirectory()) {
    const content = await read(place);
    return (name) => numbersIn(isObject(content[name]) ? content[name] : content);
  }
  const byCase = new Map<string, Metrics[string]>();
  for (const file of await filesAt(place)) {
    if (file.endsWith('.json'))
      byCase.set(path.basename(file).replace(/(_metrics)?\.json$/, ''), numbersIn(await read(file)));
  }
  return (name) => byCase.get(name);
}

/** The metrics of the same cell on the real verified image, also for a mock run. */
export async function readVerifiedBaseline(
  given: Run,
  flavor: Flavor,
  suite: Suite,
  cell: Cell,
  arch: Arch,
): Promise<Baseline> {
  const run = withMock(given, false);
  const releases = run.releases.open(flavor);
  const digest = await releases.verifiedDigest();
  const image = digest && (await findImage(releases.store, await requireManifest(releases.store, digest), arch));
  const verdicts = image ? await verdictsOn(run.staging, image) : [];
  const passes = verdicts.filter(
    ({ verdict }) => verdict.suite === suite.name && verdict.cell === cell.name && verdict.status === 'passed',
  );
  const metrics = decide(passes).decisive?.verdict.metrics;
  if (metrics) return (name) => metrics[name];
  given.context.emit({
    type: 'notice',
    message: `${flavor.name} ${suite.name} ${arch}: no verified image has metrics to compare with`,
  });
  return undefined;
}
