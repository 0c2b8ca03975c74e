import { randomUUID } from 'node:crypto';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import * as imgbuild from '../../src/index.js';
import { packArtifact, writeArtifactFile } from '../../src/oci/artifact.js';
import { encodeManifest, MediaType, type Manifest } from '../../src/oci/manifest.js';
import { fallbackTag } from '../../src/oci/referrers.js';
import type { Store } from '../../src/oci/store.js';
import type { BuildRecord } from '../../src/run/records/record.js';
import { client } from '../e2e/oci/harness.js';
import { testEnv } from './cli.js';
import { familyFiles, repositoriesAt, type Member } from './family.js';
import { pushImage, type ImageSpec, type PushedImage } from './images.js';
import { Folder } from './project.js';
import { startProxy, type Proxy, type ProxyOptions } from './proxy.js';
import { RegistryReader } from './registry-reader.js';
import { startRegistry, type Registry, type RegistryOptions } from './registry.js';

export const [MONDAY, TUESDAY] = ['2026-01-05', '2026-01-06'];
export const ARCHS = ['amd64', 'arm64'] as const;

/** Two root flavors, so each has only a final stage. `jax` wins `latest`. */
export const PAIR: Record<string, Member> = { base: { priority: 800 }, jax: { priority: 1000 } };

type Options<T> = Partial<T> & imgbuild.CommonOptions;
export type Published = imgbuild.PublishResult & { warnings: string[] };

/** A project whose repositories lie behind a proxy of its own, with made-up builds in staging. */
export class ProjectFixture {
  readonly folder = new Folder();
  readonly path = `test/${randomUUID()}`;
  readonly reader: RegistryReader;
  readonly proxy: Proxy;
  /** Past the proxy. */
  readonly open: (name: string) => Store;
  readonly staging: Store;
  readonly #caFile?: string;

  constructor(registry: Registry, proxy: Proxy, login?: RegistryOptions['htpasswd']) {
    const { host, caFile } = registry;
    const vendor = { login: async () => login && { username: login.user, password: login.password } };
    const direct = client({ hosts: { [host]: { caFile } }, vendor });
    this.proxy = proxy;
    this.#caFile = proxy.caFile;
    this.reader = new RegistryReader(registry, login);
    this.open = (name) => direct.open(`${host}/${this.path}/${name}`);
    this.staging = this.open('staging');
    this.folder.env = { DOCKER_CONFIG: this.folder.file('docker') };
    this.configure();
  }

  configure(settings: object = {}, shape = PAIR): this {
    const repositories = repositoriesAt(`${this.proxy.host}/${this.path}`);
    const hosts = { [this.proxy.host]: { caFile: this.#caFile } };
    this.folder.write(familyFiles(shape, 'scratch', { repositories, hosts, ...settings }));
    return this;
  }

  /** A repository's full name, through the proxy. */
  name(repository: string): string {
    return `${this.proxy.host}/${this.path}/${repository}`;
  }

  /** Pushes to staging. The reference goes through the proxy. */
  async push(spec: ImageSpec = {}): Promise<PushedImage> {
    const image = await pushImage(this.staging, spec);
    return { ...image, ref: this.ref(image) };
  }

  ref({ digest }: { digest: string }): string {
    return `${this.name('staging')}@${digest}`;
  }

  /** Images and records for both architectures. Their content depends on `edition`, by default the date. */
  build(flavor: string, fields: Partial<BuildRecord> & { edition?: string } = {}): Promise<PushedImage[]> {
    const { date = MONDAY, edition = date, ...rest } = fields;
    return Promise.all(
      ARCHS.map(async (arch) => {
        const image = await this.push({ arch, layers: [`${flavor} ${arch} ${edition}`] });
        this.record(flavor, arch, { date, ref: image.ref, ...rest });
        return image;
      }),
    );
  }

  record(flavor: string, arch: BuildRecord['arch'], fields: Partial<BuildRecord>): void {
    const { date = MONDAY, stage = 'final' } = fields;
    const startedAt = `${date}T01:00:00Z`;
    const record: BuildRecord = {
      version: 1,
      flavor,
      stage,
      arch,
      status: 'built',
      date,
      mock: false,
      wanted: true,
      overrides: [],
      run: { id: date, startedAt },
      writtenAt: startedAt,
      ...fields,
    };
    this.folder.write({ [`.imgbuild/records/${flavor}-${stage}-${arch}.json`]: JSON.stringify(record) });
  }

  publish(options: Options<imgbuild.PublishOptions> = {}): Promise<Published> {
    return this.#run(imgbuild.publish, options);
  }

  /** With no project: to `final`, as `nightly`, unless the options say otherwise. */
  combine(sources: readonly { ref: string }[], options: Options<imgbuild.PublishImagesOptions> = {}) {
    const defaults = { sources: sources.map(({ ref }) => ref), targets: [this.name('final')], tags: ['nightly'] };
    return this.#run(imgbuild.publishImages, { ...defaults, ...options });
  }

  tags(repository = 'final'): Promise<Record<string, string>> {
    return this.reader.tags(`${this.path}/${repository}`);
  }

  async tagNames(repository = 'final'): Promise<string[]> {
    return Object.keys(await this.tags(repository)).sort();
  }

  wholeTags(repository = 'final'): Promise<Record<string, string>> {
    return this.reader.wholeTags(`${this.path}/${repository}`);
  }

  manifest(reference: string, repository = 'final'): Promise<any> {
    return this.reader.manifest(`${this.path}/${repository}`, reference);
  }

  /** The requests that write while the work runs. */
  async writesOf(work: () => Promise<unknown>): Promise<string[]> {
    this.proxy.clearLog();
    await work();
    return this.proxy.requests({ isWrite: true }).map(({ method, url }) => `${method} ${url.pathname}`);
  }

  async #run<T extends imgbuild.CommonOptions>(
    step: (options: T) => Promise<imgbuild.PublishResult>,
    options: T,
  ): Promise<Published> {
    const warnings: string[] = [];
    const onEvent = (event: imgbuild.ImgbuildEvent) => void (event.type === 'warning' && warnings.push(event.message));
    const env = testEnv({ ...this.folder.env, ...options.env });
    return { ...(await step({ ...options, cwd: this.folder.path, env, onEvent })), warnings };
  }
}

/** One registry for the file, and a new site for each call of the result. */
export function useProjectFixtures(
  options: RegistryOptions = {},
): (behaviour?: ProxyOptions) => Promise<ProjectFixture> {
  let registry: Registry;
  beforeAll(async () => void (registry = await startRegistry(options)));
  afterAll(() => registry.stop());
  return async (behaviour = {}) => {
    const proxy = await startProxy(registry.host, { upstream: { caFile: registry.caFile }, ...behaviour });
    const fixture = new ProjectFixture(registry, proxy, options.htpasswd);
    onTestFinished(() => proxy.stop().then(() => fixture.folder.remove()));
    return fixture;
  };
}

/** Attaches a file to the subject as a referrer. */
export async function attach(store: Store, subject: Manifest, text = 'an SBOM'): Promise<Manifest> {
  const layers = [await writeArtifactFile(store, 'sbom.txt', 'text/plain', text)];
  const artifact = await packArtifact(store, { artifactType: 'text/spdx', layers, subject: subject.descriptor });
  await store.putManifest(artifact);
  await store.referrers.register(subject.descriptor.digest, [artifact]);
  return artifact;
}

/** Writes a tag in the shape of cosign's older signatures, and gives its name. */
export async function sign(store: Store, subject: Manifest, signer = 'release key'): Promise<string> {
  const config = await writeArtifactFile(store, 'config', MediaType.ociConfig, '{}');
  const layers = [await writeArtifactFile(store, signer, 'application/vnd.dev.cosign.simplesigning.v1+json', signer)];
  const tag = `${fallbackTag(subject.descriptor.digest)}.sig`;
  await store.putManifest(encodeManifest({ schemaVersion: 2, mediaType: MediaType.ociManifest, config, layers }), {
    tag,
  });
  return tag;
}

/** From each flavor to its status, and the codes of its refusals. */
export function outcomes({ images }: imgbuild.PublishResult): Record<string, string> {
  return Object.fromEntries(
    images.map(({ flavor = '', status, refusals = [] }) => [
      flavor,
      [status, ...new Set(refusals.map(({ code }) => code))].join(' '),
    ]),
  );
}
