import { gzipSync } from 'node:zlib';
import { hashContent, type Digest } from '../../src/base/names/digest.js';
import type { Arch } from '../../src/base/names/platform.js';
import { HISTORY_TYPE, type HistoryPoint, type Intent } from '../../src/catalog/history/entry.js';
import { formatHistoryTag, SUMMARY_STEP } from '../../src/catalog/history/store.js';
import { Label, originLabels } from '../../src/catalog/labels.js';
import { BUILD_SECONDS, StagingTag } from '../../src/catalog/staged-images.js';
import { SUMMARY_TYPE } from '../../src/catalog/summary.js';
import { subjectKey } from '../../src/catalog/verdicts/store.js';
import { VERDICT_TYPE } from '../../src/catalog/verdicts/artifact-type.js';
import type { Verdict } from '../../src/catalog/verdicts/verdict.js';
import { firstStage } from '../../src/config/project/graph.js';
import type { Flavor } from '../../src/config/project/project.js';
import { TITLE } from '../../src/oci/artifact.js';
import { ATTESTED_DIGEST, REFERENCE_TYPE } from '../../src/oci/image.js';
import { MediaType } from '../../src/oci/manifest.js';
import { fallbackTag } from '../../src/oci/referrers.js';
import { withRun } from '../../src/run/run.js';
import { LOCK_TYPE } from '../../src/run/stored-lock.js';
import { testEnv } from './cli.js';
import { familyFiles, JAX_SHAPE, repositoriesAt } from './family.js';
import { Folder } from './project.js';
import { SeededRegistry, type Seeded } from './seeded-registry.js';

const DAY_MS = 86_400_000;
const INPUTS_TYPE = 'application/vnd.imgbuild.inputs.v1+json';
/** `stable` takes what was verified so many nights ago. */
const SOAK_NIGHTS = 2;

export interface NightsOptions {
  /** The last one is today's. */
  readonly nights: number;
  /** So many of the last nights are left for `addNight`. */
  readonly toCome?: number;
  /** Whether the flavor's suite fails, so many nights ago. Default: each flavor's once a month, but not this week. */
  readonly fails?: (flavor: string, ago: number) => boolean;
  /** Whether that night's release fails its suite after it was promoted. Default: none does. */
  readonly failsLater?: (flavor: string, ago: number) => boolean;
  /** Whether that night's promotion is taken back. Default: each flavor's about once a year. */
  readonly rollsBack?: (flavor: string, ago: number) => boolean;
  /** Whether the flavor's histories have their summaries. Default: none has, as earlier versions left them. */
  readonly hasSummary?: (flavor: string) => boolean;
  /** More keys for imgbuild.yaml, such as `retention`. */
  readonly settings?: object;
}

export interface Nights {
  readonly registry: SeededRegistry;
  readonly project: Folder;
  /** The date of the night that was so many nights ago. */
  date(ago: number): string;
  /** Adds the next of the nights that were to come. */
  addNight(): void;
  stop(): Promise<void>;
}

/**
 * The family of 38 images after many nights, each of which rebuilt everything. The repositories `staging`, `mealkit`,
 * `final` and `mirror` hold what `run` leaves: images with provenance, inputs, locks, verdicts and their copies,
 * and the histories of the verified tags and of the channel `stable`.
 */
export async function seedNights(options: NightsOptions): Promise<Nights> {
  const registry = await SeededRegistry.start();
  const { host } = registry.proxy;
  const project = new Folder(
    familyFiles(JAX_SHAPE, `${host}/cuda:base`, {
      repositories: { ...repositoriesAt(host), final: [`${host}/final`, `${host}/mirror`] },
      defaults: { tests: { unit: { host: ['true'] } } },
      channels: { stable: { soak: `${SOAK_NIGHTS}d` } },
      promote: { afterParent: true },
      ...options.settings,
    }),
  );
  const seeder = await withRun({ cwd: project.path, env: testEnv() }, async (run) => {
    const flavors = [...run.project.flavors.values()];
    return new Seeder(registry, flavors, await run.suiteDefinitions.hash(flavors[0]!.tests[0]!), options);
  });
  let next = options.nights - 1;
  while (next >= (options.toCome ?? 0)) seeder.addNight(next--);
  return {
    registry,
    project,
    date: (ago) => seeder.time(ago).slice(0, 10),
    addNight: () => seeder.addNight(next--),
    stop: () => registry.stop().finally(() => project.remove()),
  };
}

interface Built {
  readonly arch: Arch;
  readonly image: Seeded;
  readonly entries: readonly Seeded[];
  readonly madeFrom: Readonly<Record<string, Digest>>;
}

interface Released {
  readonly final: Seeded;
  readonly mealkit?: Seeded;
  readonly point: HistoryPoint;
  readonly evidence: Intent['evidence'];
}

class Seeder {
  readonly #today = Math.floor(Date.now() / DAY_MS) * DAY_MS;
  readonly #times: string[] = [];
  readonly #empty: Seeded;
  readonly #layer: Seeded;
  readonly #diffId = hashContent(Buffer.alloc(1024));
  readonly #base: string;
  /** By flavor and stage, in the night under way. */
  readonly #built = new Map<string, Built[]>();
  /** By flavor and night: what was verified then, and stayed so. */
  readonly #verified = new Map<string, Released>();
  /** By flavor and channel. */
  readonly #histories = new Map<string, { sequence: number; current: Released; intents: Intent[] }>();

  constructor(
    readonly registry: SeededRegistry,
    readonly flavors: readonly Flavor[],
    readonly definition: Digest,
    readonly options: NightsOptions,
  ) {
    this.#empty = registry.addBlob(MediaType.empty, {});
    this.#layer = registry.addBlob('application/vnd.oci.image.layer.v1.tar+gzip', gzipSync(Buffer.alloc(1024)));
    const images = ['amd64', 'arm64'].map((arch) => this.#addImage(arch, {}, {}));
    const base = this.#addIndex(['cuda'], images, ['base']);
    this.#base = `${registry.proxy.host}/cuda:base@${base.digest}`;
  }

  time(ago: number): string {
    return (this.#times[ago] ??= new Date(this.#today - ago * DAY_MS).toISOString());
  }

  addNight(ago: number): void {
    const date = this.time(ago).slice(0, 10);
    const isDue = (flavor: string, period: number) =>
      ago > 7 && (ago + this.flavors.findIndex(({ name }) => name === flavor)) % period === 0;
    const { fails = (flavor) => isDue(flavor, 30), rollsBack = (flavor) => isDue(flavor, 331) } = this.options;
    const lock = { version: 1, run: { id: date, startedAt: this.time(ago) }, date, mock: false };
    const locked = this.#addArtifact(LOCK_TYPE, 'lock.json', {
      ...lock,
      pins: {},
      images: {},
      baseImages: {},
      wanted: [],
    });
    this.registry.place('staging', locked, `run-${date}-00000000`);
    const held = new Set<Flavor | undefined>();
    for (const flavor of this.flavors) {
      const hasFailed = fails(flavor.name, ago);
      const released = this.#release(flavor, ago, hasFailed || this.options.failsLater?.(flavor.name, ago) === true);
      const before = this.#histories.get(`${flavor.name} verified`)?.current;
      if (hasFailed || held.has(flavor.parent)) held.add(flavor);
      else {
        this.#move(flavor, undefined, 'promote', released, ago);
        if (before && rollsBack(flavor.name, ago)) this.#move(flavor, undefined, 'rollback', before, ago);
        else this.#verified.set(`${flavor.name} ${ago}`, released);
      }
      const soaked = this.#verified.get(`${flavor.name} ${ago + SOAK_NIGHTS}`);
      if (soaked) this.#move(flavor, 'stable', 'promote', soaked, ago);
    }
  }

  #release(flavor: Flavor, ago: number, hasFailed: boolean): Released {
    const tag = `${flavor.name}-${this.time(ago).slice(0, 10)}`;
    const tags = [tag, flavor.name, ...(flavor.name === 'jax' ? ['latest'] : [])];
    const [final, mealkit] = flavor.stages
      .map((stage) => {
        const built = flavor.arch.map((arch) => this.#build(flavor, stage, arch, ago));
        this.#built.set(`${flavor.name} ${stage}`, built);
        const repositories = stage === 'final' ? ['final', 'mirror'] : ['mealkit'];
        return this.#addIndex(
          repositories,
          built.flatMap(({ entries }) => entries),
          tags,
        );
      })
      .reverse();
    const evidence = this.#built.get(`${flavor.name} final`)!.map((built) => this.#test(flavor, built, ago, hasFailed));
    const point = { digest: final!.digest as Digest, tag, mealkit: mealkit?.digest as Digest | undefined };
    return { final: final!, mealkit, point, evidence };
  }

  #build({ name: flavor, parent }: Flavor, stage: string, arch: Arch, ago: number): Built {
    const [date, product] = [this.time(ago).slice(0, 10), { flavor, stage, arch }];
    const find = (key: string) => this.#built.get(key)?.find((each) => each.arch === arch);
    const parentKey = parent ? `${parent.name} ${firstStage(parent)}` : '';
    const belowKey = stage === 'final' && parent ? `${flavor} mealkit` : parentKey;
    const below = find(belowKey);
    const madeFrom = below ? { ...below.madeFrom, [belowKey]: below.image.digest as Digest } : {};
    const inputs = { inputs: { arch, date, flavor, stage }, version: 1 };
    const fingerprint = hashContent(JSON.stringify(inputs));
    const labels = originLabels({
      ...{ flavor, stage, fingerprint, date, madeFrom, base: this.#base, rootImage: this.#base, pins: {} },
      parent: madeFrom[parentKey],
      mealkit: madeFrom[`${flavor} mealkit`],
    });
    const image = this.#addImage(arch, { created: this.time(ago) }, labels);
    const statement = this.registry.addBlob('application/vnd.in-toto+json', { subject: [image.digest] });
    const provenance = this.registry.addManifest(MediaType.ociManifest, { config: this.#empty, layers: [statement] });
    const annotations = { [ATTESTED_DIGEST]: image.digest, [REFERENCE_TYPE]: 'attestation-manifest' };
    const entries = [image, { ...provenance, annotations, platform: { architecture: 'unknown', os: 'unknown' } }];
    this.#addIndex(['staging'], entries, [StagingTag.built(product, fingerprint), StagingTag.scratch(product)]);
    const stored = this.#addArtifact(INPUTS_TYPE, 'inputs.json', inputs, {
      annotations: {
        [Label.flavor]: flavor,
        [Label.fingerprint]: fingerprint,
        [Label.date]: date,
        [BUILD_SECONDS]: '600',
      },
    });
    this.registry.place('staging', stored, StagingTag.inputs(product, fingerprint), StagingTag.lastInputs(product));
    return { arch, image, entries, madeFrom };
  }

  #test({ name: flavor }: Flavor, { arch, image }: Built, ago: number, hasFailed: boolean): Intent['evidence'][number] {
    const [subject, status] = [image.digest as Digest, hasFailed ? 'failed' : 'passed'] as const;
    const [nonce, passed] = [subject.slice(-16), Number(!hasFailed)];
    const verdict: Verdict = {
      ...{ version: 1, subject, flavor, arch, suite: 'unit', cell: '', definition: this.definition, status, nonce },
      ...{ flaky: false, attempts: 1, supersedes: [], metrics: {}, seconds: 60, mock: false, by: 'nightly' },
      at: this.time(ago),
      reasons: hasFailed ? ['exit code 1'] : [],
      counts: { total: 1, passed, failed: 1 - passed, skipped: 0 },
      cases: [{ name: 'unit', status }],
    };
    const stored = this.#addArtifact(VERDICT_TYPE, 'verdict.json', verdict, {
      annotations: { 'org.opencontainers.image.created': verdict.at },
    });
    this.registry.place('staging', stored, `verdict-${subjectKey(subject)}-${nonce}`);
    const about = { mediaType: image.mediaType, digest: subject, size: image.size };
    const copy = {
      ...this.#addArtifact(VERDICT_TYPE, 'verdict.json', verdict, { subject: about }),
      artifactType: VERDICT_TYPE,
    };
    this.#addIndex(['final', 'mirror'], [copy], [fallbackTag(subject)]);
    return { suite: 'unit', cell: '', arch, verdict: stored.digest as Digest, passed };
  }

  #move(
    { name: flavor }: Flavor,
    channel: string | undefined,
    action: Intent['action'],
    to: Released,
    ago: number,
  ): void {
    const key = `${flavor} ${channel ?? 'verified'}`;
    const last = this.#histories.get(key);
    const sequence = (last?.sequence ?? 0) + 1;
    const intents = last?.intents ?? [];
    this.#histories.set(key, { sequence, current: to, intents });
    const intent: Intent = {
      ...{ version: 1, flavor, channel, sequence, id: to.point.digest.slice(-8), action, moving: false, forced: [] },
      ...{ from: last?.current.point, to: to.point, evidence: to.evidence, allowPartial: false, by: 'nightly' },
      at: this.time(ago),
    };
    // Only the last summary of each history has the tag, so the earlier ones are left out.
    if (intents.push(intent) % SUMMARY_STEP === 0 && ago < 2 * SUMMARY_STEP && this.options.hasSummary?.(flavor)) {
      const summary = this.#addArtifact(SUMMARY_TYPE, 'summary.json', { version: 1, intents });
      this.registry.place('staging', summary, `summary-${channel ? `channel-${channel}.` : 'history-'}${flavor}`);
    }
    const entry = this.#addArtifact(HISTORY_TYPE, 'entry.json', intent);
    this.registry.place('staging', entry, formatHistoryTag(intent), `${formatHistoryTag(intent)}.done`);
    const tags = channel
      ? [`${flavor}-${channel}`]
      : [`${flavor}-latest-verified`, ...(flavor === 'jax' ? ['latest-verified'] : [])];
    for (const repository of ['final', 'mirror']) this.registry.place(repository, to.final, ...tags);
    if (to.mealkit) this.registry.place('mealkit', to.mealkit, ...tags);
  }

  #addImage(architecture: string, fields: object, Labels: object): Seeded & { platform: object } {
    const platform = { architecture, os: 'linux' };
    const rootfs = { type: 'layers', diff_ids: [this.#diffId] };
    const config = this.registry.addBlob(MediaType.ociConfig, { ...platform, ...fields, config: { Labels }, rootfs });
    return { ...this.registry.addManifest(MediaType.ociManifest, { config, layers: [this.#layer] }), platform };
  }

  #addIndex(repositories: readonly string[], manifests: readonly Seeded[], tags: readonly string[]): Seeded {
    const index = this.registry.addManifest(MediaType.ociIndex, { manifests });
    for (const repository of repositories) {
      for (const entry of manifests) this.registry.place(repository, entry);
      this.registry.place(repository, index, ...tags);
    }
    return index;
  }

  #addArtifact(artifactType: string, title: string, content: object, fields: object = {}): Seeded {
    const layers = [{ ...this.registry.addBlob(artifactType, content), annotations: { [TITLE]: title } }];
    return this.registry.addManifest(MediaType.ociManifest, { artifactType, config: this.#empty, layers, ...fields });
  }
}
