import { attempt } from '../base/attempt.js';
import { allFinished } from '../base/collections.js';
import { shortDigest, type Digest } from '../base/names/digest.js';
import { parseArchFlag } from '../base/names/platform.js';
import type { Flavor } from '../config/project/project.js';
import { findNextRelease } from '../release/promote/next-release.js';
import { forFlavor, type Run } from '../run/run.js';
import { SuiteRunner } from '../verify/runner.js';
import { verifyFlavor } from '../verify/verify.js';
import type { Promotion } from './options.js';
import { promoteOne, reportPromotion } from './promotions.js';
import { listRetests, type Retest } from './retests.js';

/** A fault that every release has must not cost a test of each of them in one night. */
const MOST_RETESTED = 3;

/** Without it, no suite is repeated. */
interface Tested {
  readonly arch?: readonly string[];
}

/** Moves each channel to the newest release that has soaked, whether or not this run has built anything. */
export async function advanceChannels(run: Run, flavors: readonly Flavor[], tested?: Tested): Promise<Promotion[]> {
  const runner = new SuiteRunner(run);
  const promotions: Promotion[] = [];
  for (const channel of run.project.channels.keys()) {
    for (const flavor of flavors) {
      const own = await attempt(
        run.context.signal,
        () => advance(forFlavor(run, flavor), flavor, channel, tested && { ...tested, runner }),
        (reason): Promotion[] => [toFailure(flavor, channel, reason)],
      );
      for (const promotion of own) reportPromotion(run, promotion);
      promotions.push(...own);
    }
  }
  return promotions;
}

async function advance(
  run: Run,
  flavor: Flavor,
  channel: string,
  tested?: Tested & { readonly runner: SuiteRunner },
): Promise<Promotion[]> {
  const look = (): ReturnType<typeof findNextRelease> => findNextRelease(run, flavor, channel, { testSoaking: false });
  const archs = tested?.arch?.map(parseArchFlag) ?? [];
  const failures: Promotion[] = [];
  const retested = new Set<Digest>();
  let outlook = await look();
  while (tested && retested.size < MOST_RETESTED) {
    const retests = (await listRetests(run, flavor, outlook)).filter(
      ({ arch, digest }) => !retested.has(digest) && (archs.length === 0 || archs.includes(arch)),
    );
    if (!retests[0]) break;
    const { digest } = retests[0];
    retested.add(digest);
    const faults = (await allFinished(retests.map((retest) => repeat(run, retest, tested.runner)))).flat();
    if (faults.length > 0) failures.push({ ...toFailure(flavor, channel, faults.join('; ')), digest });
    outlook = await look();
  }
  const { next, current, holds } = outlook;
  if (!next && !current && holds.length === 0) return failures;
  return [...failures, await promoteOne(run, { flavor: flavor.name, digest: next?.digest }, { to: channel })];
}

/** Gives what went wrong in a required suite. */
async function repeat(run: Run, { flavor, digest, suite, arch }: Retest, runner: SuiteRunner): Promise<string[]> {
  const options = { flavor: flavor.name, image: digest, suites: [suite.name], arch: [arch] };
  const { results } = await verifyFlavor(run, options, runner);
  return results
    .filter(({ required, status }) => required && (status === 'failed' || status === 'error'))
    .slice(0, 1)
    .map(({ reason = '' }) => `${suite.name} on ${arch} did not pass again on ${shortDigest(digest)} (${reason})`);
}

function toFailure({ name, experimental }: Flavor, channel: string, reason: string): Promotion {
  return { flavor: name, channel, status: experimental ? 'held' : 'failed', reason };
}
