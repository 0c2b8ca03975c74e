import pLimit from 'p-limit';
import * as z from 'zod';
import { attempt } from '../../base/attempt.js';
import { digestField } from '../../base/files/stored.js';
import type { Digest } from '../../base/names/digest.js';
import { Once } from '../../base/once.js';
import { compareOrders } from '../../config/tags/order.js';
import type { Release } from '../../config/tags/pattern.js';
import type { Staging } from '../staging.js';
import { readSummary, writeSummary } from '../summary.js';
import { listVerdictTags } from '../verdicts/store.js';
import { imageFiguresSchema, readFigures, type ImageFigures } from './figures.js';
import type { FlavorReleases } from './flavor-releases.js';

export const DEFAULT_NIGHTS = 30;
/** The summary is written again once it lacks so many releases. */
const SUMMARY_STEP = 7;
const SUMMARY_VERSION = 1;
const READS_AT_ONCE = 8;

const nightSchema = z.object({ tag: z.string(), digest: digestField, images: z.array(imageFiguresSchema) });
const summarySchema = z.object({ version: z.literal(SUMMARY_VERSION), nights: z.array(nightSchema) });

type Night = z.output<typeof nightSchema>;

/** The newest releases up to a date, newest first. */
export async function listTrendReleases(releases: FlavorReleases, most: number, until?: string): Promise<Release[]> {
  const all = (await releases.sequence()).filter(({ time }) => !until || (time?.date ?? until) <= until);
  // Two rules may each give one release a tag.
  return all.filter((release, index) => compareOrders(release, all[index - 1] ?? {}) !== 0).slice(0, most);
}

/** The figures of one flavor's releases. Those in the summary count while their images have the same verdicts. */
export class Trends {
  readonly #staging: Staging;
  readonly #releases: FlavorReleases;
  readonly #name: string;
  readonly #figures = new Once<ImageFigures[]>();
  #current?: Promise<Night[]>;

  constructor(staging: Staging, releases: FlavorReleases) {
    this.#staging = staging;
    this.#releases = releases;
    // A mock run sees verdicts that a real one does not.
    this.#name = `${staging.mock ? 'mock-' : ''}trends-${releases.flavor.name}`;
  }

  read(digest: Digest): Promise<ImageFigures[]> {
    return this.#figures.run(digest, async () => {
      const night = (await this.#listCurrent()).find((each) => each.digest === digest);
      return night?.images ?? readFigures(this.#staging, this.#releases, digest);
    });
  }

  async updateSummary(signal: AbortSignal): Promise<void> {
    if ((await this.#releases.list()).length < SUMMARY_STEP) return;
    const tags = (await listTrendReleases(this.#releases, DEFAULT_NIGHTS)).map(({ tag }) => tag);
    const kept = (await this.#listCurrent()).filter(({ tag }) => tags.includes(tag));
    const lacking = tags.filter((tag) => !kept.some((night) => night.tag === tag));
    if (lacking.length < SUMMARY_STEP) return;
    const readNight = async (tag: string): Promise<Night[]> => {
      const digest = await this.#releases.resolve(tag);
      return digest ? [{ tag, digest, images: await this.read(digest) }] : [];
    };
    // A release that cannot be read is left out, so `report` tries it and gives the warning.
    const orNone = (tag: string): Promise<Night[]> =>
      attempt(
        signal,
        () => readNight(tag),
        () => [],
      );
    const added = (await pLimit(READS_AT_ONCE).map(lacking, orNone)).flat();
    if (added.length > 0)
      await writeSummary(this.#staging.own, this.#name, { version: SUMMARY_VERSION, nights: [...added, ...kept] });
  }

  #listCurrent(): Promise<Night[]> {
    const isCurrent = async ({ subject, verdicts }: ImageFigures): Promise<boolean> =>
      (await listVerdictTags(this.#staging, subject)).join() === verdicts.join();
    const read = async (): Promise<Night[]> => {
      const current: Night[] = [];
      for (const night of (await readSummary(this.#staging.own, this.#name, summarySchema))?.nights ?? [])
        if ((await Promise.all(night.images.map(isCurrent))).every(Boolean)) current.push(night);
      return current;
    };
    return (this.#current ??= read());
  }
}
