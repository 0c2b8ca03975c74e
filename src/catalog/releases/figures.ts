import * as z from 'zod';
import { groupBy } from '../../base/collections.js';
import { digestField } from '../../base/files/stored.js';
import { isDigest, type Digest } from '../../base/names/digest.js';
import { toArch, type Arch } from '../../base/names/platform.js';
import { compareText } from '../../base/text.js';
import { imageLabels, imageSize, readImageTree, type PlatformImage } from '../../oci/image.js';
import { Label } from '../labels.js';
import { BUILD_SECONDS, StagingTag } from '../staged-images.js';
import type { Staging } from '../staging.js';
import { listVerdictTags, type StoredVerdict } from '../verdicts/store.js';
import { verdictsOn } from '../verdicts/subjects.js';
import { decide } from '../verdicts/suite-status.js';
import type { Verdict } from '../verdicts/verdict.js';
import type { FlavorReleases } from './flavor-releases.js';

const suiteSchema = z.object({
  suite: z.string(),
  status: z.enum(['passed', 'failed']),
  seconds: z.number(),
  metrics: z.array(z.object({ cell: z.string(), case: z.string(), name: z.string(), value: z.number() })),
});

export const imageFiguresSchema = z.object({
  subject: digestField,
  /** The tags of the verdicts that `suites` comes from. */
  verdicts: z.array(z.string()),
  figures: z.object({
    arch: z.custom<Arch>((value) => typeof value === 'string'),
    size: z.number(),
    buildSeconds: z.number().optional(),
    suites: z.array(suiteSchema),
  }),
});

type SuiteFigures = z.output<typeof suiteSchema>;
export type ImageFigures = z.output<typeof imageFiguresSchema>;

/** The figures of one release, from its manifests, configs and verdicts. No layer is read. */
export async function readFigures(staging: Staging, releases: FlavorReleases, digest: Digest): Promise<ImageFigures[]> {
  const { images } = await readImageTree(releases.store, digest);
  const all = images.map(async (image) => ({
    subject: image.manifest.descriptor.digest,
    verdicts: await listVerdictTags(staging, image.manifest.descriptor.digest),
    figures: {
      arch: toArch(image.platform),
      size: imageSize(image),
      buildSeconds: await readBuildSeconds(staging, releases, image),
      suites: summariseSuites(await verdictsOn(staging, image)),
    },
  }));
  return Promise.all(all);
}

/** Of the image and of the mealkit that it was built on. Undefined once staging has forgotten either. */
async function readBuildSeconds(
  staging: Staging,
  { flavor }: FlavorReleases,
  image: PlatformImage,
): Promise<number | undefined> {
  const readSeconds = async (stage: string, fingerprint: unknown): Promise<number | undefined> => {
    if (!isDigest(fingerprint)) return undefined;
    const tag = StagingTag.inputs({ flavor: flavor.name, stage, arch: toArch(image.platform) }, fingerprint);
    const [inputs] = await staging.askEach((store) => store.getManifest(tag));
    return Number(inputs?.body.annotations?.[BUILD_SECONDS]) || undefined;
  };
  const { [Label.fingerprint]: fingerprint, [Label.mealkit]: mealkit } = imageLabels(image);
  const final = await readSeconds('final', fingerprint);
  if (final === undefined || !isDigest(mealkit)) return final;
  const [kit] = await staging.askEach(async (store) =>
    (await store.getManifest(mealkit)) ? (await readImageTree(store, mealkit)).images[0] : undefined,
  );
  const first = await readSeconds('mealkit', kit && imageLabels(kit)[Label.fingerprint]);
  return first === undefined ? undefined : first + final;
}

/** Each suite as it was defined when it last ran on the image: today's definition would blank the past. */
function summariseSuites(stored: readonly StoredVerdict[]): SuiteFigures[] {
  const newestFirst = stored.toSorted((left, right) => compareText(right.verdict.at, left.verdict.at));
  const suites = [...groupBy(newestFirst, ({ verdict }) => verdict.suite)].map(([suite, all]): SuiteFigures => {
    const current = all.filter(({ verdict }) => verdict.definition === all[0].verdict.definition);
    const verdicts = [...groupBy(current, ({ verdict }) => verdict.cell).values()]
      .flatMap((rivals) => decide(rivals).decisive?.verdict ?? [])
      .sort((left, right) => compareText(left.cell, right.cell));
    return {
      suite,
      status: verdicts.some(({ status }) => status === 'failed') ? 'failed' : 'passed',
      seconds: verdicts.reduce((sum, { seconds }) => sum + seconds, 0),
      metrics: verdicts.flatMap(listMetrics),
    };
  });
  return suites.sort((left, right) => compareText(left.suite, right.suite));
}

function listMetrics({ cell, metrics }: Verdict): SuiteFigures['metrics'] {
  return Object.entries(metrics).flatMap(([testCase, values]) =>
    Object.entries(values).flatMap(([name, metric]) => {
      const value = [metric].flat().at(-1);
      return typeof value === 'number' ? [{ cell, case: testCase, name, value }] : [];
    }),
  );
}
