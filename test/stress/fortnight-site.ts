import { expect, vi } from 'vitest';
import { repositoriesAt } from '../support/family.js';
import { Repo, startGitDaemon } from '../support/git.js';
import { pushImage } from '../support/images.js';
import { replyTo } from '../support/in-process.js';
import { Folder } from '../support/project.js';
import { startRegistry, type Registry } from '../support/registry.js';
import { RegistryReader } from '../support/registry-reader.js';
import { client } from '../e2e/oci/harness.js';

type Daemon = Awaited<ReturnType<typeof startGitDaemon>>;

/** A project of two flavors, its upstream, and a registry. Images go by the name of the commit that they hold. */
export class Fortnight {
  readonly #project: Repo;
  readonly #upstream: Repo;
  readonly #registry: Registry;
  readonly #daemon: Daemon;
  readonly #reader: RegistryReader;
  /** The scanner's list of vulnerable images, which changes without the project. */
  readonly #advisories = new Folder({ list: '' });
  readonly #names = new Map<string, string>();

  private constructor(registry: Registry, upstream: Repo, daemon: Daemon) {
    [this.#registry, this.#upstream, this.#daemon] = [registry, upstream, daemon];
    this.#reader = new RegistryReader(registry);
    const unit = { host: ['true'] };
    const scan = {
      host: ['sh', '-c', `! grep -q "\${IMGBUILD_IMAGE#*@}" ${this.#advisories.file('list')}`],
      maxAge: '20h',
    };
    this.#project = new Repo({
      'imgbuild.yaml': {
        arch: ['amd64'],
        timezone: 'UTC',
        build: { network: 'host' },
        repositories: repositoriesAt(registry.host),
        promote: { afterParent: true },
        channels: { stable: { after: 'verified', soak: '36h', repositories: [`${registry.host}/customer`] } },
        retention: { dated: '3d', staging: '3d', promoted: 1 },
      },
      'manifest.yaml': { jax: { url: daemon.urlOf(upstream), tracking_ref: 'main' } },
      'flavors/jax.yaml': { image: `${registry.host}/os:base`, priority: 1000, sources: 'jax', tests: { unit, scan } },
      'flavors/app.yaml': { parent: 'jax', tests: { unit } },
      'dockerfiles/jax.Dockerfile':
        'ARG BASE_IMAGE\nFROM ${BASE_IMAGE} AS mealkit\nARG URLREF_JAX\nENV JAX=${URLREF_JAX}\nCOPY --from=sources patches/jax /patches/\n\nFROM mealkit AS final\nENV READY=1\n',
      'dockerfiles/app.Dockerfile': 'ARG BASE_IMAGE\nFROM ${BASE_IMAGE}\nENV APP=1\n',
    });
  }

  static async open(): Promise<Fortnight> {
    const upstream = new Repo({ version: '' });
    upstream.side('refs/pull/1/head', { fix: 'urgent' });
    const site = new Fortnight(await startRegistry(), upstream, await startGitDaemon([upstream]));
    return site;
  }

  async close(): Promise<void> {
    await Promise.all([this.#registry.stop(), this.#daemon.stop()]);
    for (const folder of [this.#project, this.#upstream, this.#advisories]) folder.remove();
  }

  beginDay(number: number): this {
    vi.setSystemTime(Date.UTC(2026, 0, number, 2));
    return this;
  }

  upstreamMovesTo(name: string): this {
    this.#names.set(this.#upstream.commit({ version: name }), name);
    return this;
  }

  async moveBase(content: string): Promise<void> {
    await pushImage(client({}).open(`${this.#registry.host}/os`), { layers: [content], tag: 'base' });
  }

  /** From now on, the scan fails on the jax image of this commit, which must be the newest. */
  async reportVulnerability(name: string): Promise<this> {
    expect(await this.#nameOf('final', 'jax')).toBe(name);
    this.#advisories.write({ list: await this.#reader.bytes('final', 'jax') });
    return this;
  }

  /** Runs the nightly, and commits the pins that it has moved. */
  async night(outcome = 'done'): Promise<any> {
    const result = await this.command('run --publish --bump', outcome);
    this.#project.commit({}, 'Move the pins');
    return result;
  }

  async command(line: string, expected = 'done', folder: Folder = this.#project): Promise<any> {
    const { outcome = 'done', json, text } = await replyTo(folder, line);
    expect(outcome, `imgbuild ${line}\n${text}`).toBe(expected);
    return json;
  }

  /** What `status` says in a fresh clone with no engine, as one line for each flavor. */
  async status(): Promise<Record<string, string>> {
    using clone = new Repo();
    clone.git('pull', this.#project.file('.git'), 'main');
    clone.env!.DOCKER_HOST = 'unix:///nonexistent';
    const lines: Record<string, string> = {};
    for (const { flavor, latest, verified, channels, held, warnings, stale, problems, unknown } of (
      await this.command('status', 'done', clone)
    ).flavors) {
      const [stable] = channels;
      const releases = [latest, verified, stable.release].map((each) =>
        each ? this.#nameOf('final', each.digest) : '-',
      );
      lines[flavor] = [
        ...(await Promise.all(releases)),
        ...held.map(({ code }: any) => `verified:${code}`),
        ...stable.held.slice(0, 1).map(({ code }: any) => `stable:${code}`),
        ...[...warnings, ...stale, ...problems, ...unknown].map((text) => `(${text})`),
      ].join(' ');
    }
    return lines;
  }

  /** Fails unless every tag is whole. */
  async tags(repository: string): Promise<Record<string, string>> {
    const tags = Object.keys(await this.#reader.wholeTags(repository)).filter((tag) => !tag.startsWith('sha256-'));
    return Object.fromEntries(await Promise.all(tags.map(async (tag) => [tag, await this.#nameOf(repository, tag)])));
  }

  async baseOf(tag: string): Promise<string> {
    return (await this.#config('final', tag)).Labels['dev.imgbuild.base'];
  }

  async #nameOf(repository: string, reference: string): Promise<string> {
    const { commit, patches = [] } = JSON.parse(
      (await this.#config(repository, reference)).Labels['dev.imgbuild.pins'],
    ).jax;
    return `${this.#names.get(commit)}${patches.length > 0 ? '+patch' : ''}`;
  }

  async #config(repository: string, reference: string): Promise<any> {
    const { manifests } = await this.#reader.manifest(repository, reference);
    const { config } = await this.#reader.manifest(repository, manifests[0].digest);
    return JSON.parse(String(await this.#reader.bytes(repository, config.digest, 'blobs'))).config;
  }
}
