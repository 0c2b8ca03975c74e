import { ImgbuildError } from '../../base/errors.js';
import type { Environment, RunContext } from '../../base/events.js';
import { Github, GithubError } from './api.js';

interface PackageVersion {
  readonly id: number;
  /** The manifest's digest. */
  readonly name: string;
  readonly metadata?: { readonly container?: { readonly tags?: readonly string[] } };
}

/** `IMGBUILD_GHCR_HOSTS` lists further hosts that are GitHub's registry, such as an Enterprise server's. */
export function isGhcr(host: string, env: Environment): boolean {
  return (
    host === 'ghcr.io' ||
    (env.IMGBUILD_GHCR_HOSTS?.toLowerCase()
      .split(/[\s,]+/)
      .includes(host) ??
      false)
  );
}

/** A workflow's token has 1,000 calls an hour for the whole repository, and the report and landing need some. */
const CALLS_TO_LEAVE = 100;
const CALLS_PER_VERSION = 2;
const OUT_OF_CALLS = "GitHub's hourly limit on API calls is nearly used up; the next prune will go on";

/** The repositories on GHCR, whose registry API has no DELETE. */
export class ContainerPackages {
  readonly #github: Github;
  /** Once something has had to wait, all that follows it waits too. */
  #hasStopped = false;

  constructor(context: RunContext) {
    this.#github = new Github(context, CALLS_TO_LEAVE);
  }

  /** `repository` is `owner/name`, and the owner an organisation or a user. */
  async open(repository: string): Promise<ContainerPackage> {
    const [owner = '', ...name] = repository.split('/');
    const pathIn = (kind: string): string =>
      `/${kind}/${owner}/packages/container/${encodeURIComponent(name.join('/'))}/versions`;
    return this.#openAt(pathIn('orgs')).catch((error: unknown) => {
      if (error instanceof GithubError && error.status === 404) return this.#openAt(pathIn('users'));
      throw error;
    });
  }

  async #openAt(path: string): Promise<ContainerPackage> {
    let versions: PackageVersion[] = [];
    try {
      if (!this.#hasStopped) versions = await this.#github.list<PackageVersion>(path);
    } catch (error) {
      if (!isOutOfCalls(error)) throw error;
      this.#hasStopped = true;
    }
    let calls = this.#github.spareCalls;
    return new ContainerPackage(this.#github, path, versions, (count) => {
      calls -= count * CALLS_PER_VERSION;
      this.#hasStopped ||= calls < 0;
      return this.#hasStopped ? OUT_OF_CALLS : undefined;
    });
  }
}

function isOutOfCalls(error: unknown): boolean {
  return error instanceof ImgbuildError && error.code === 'rate-limited';
}

class ContainerPackage {
  /** Sets aside the calls for deleting so many versions, or gives the reason why they have to wait. */
  readonly reserve: (versions: number) => string | undefined;
  readonly #github: Github;
  readonly #path: string;
  readonly #ids: ReadonlyMap<string, number>;

  constructor(github: Github, path: string, versions: readonly PackageVersion[], reserve: ContainerPackage['reserve']) {
    this.reserve = reserve;
    this.#github = github;
    this.#path = path;
    this.#ids = new Map(versions.map(({ name, id }) => [name, id]));
  }

  /** A version takes all of its tags along, so it goes only if it has none but these. Gives the reason if it stays. */
  async deleteVersion(digest: string, tags: readonly string[]): Promise<string | undefined> {
    const id = this.#ids.get(digest);
    if (id === undefined) return 'the packages API does not list it';
    let isPresent = false;
    try {
      const { metadata } = await this.#github.call<PackageVersion>('GET', `${this.#path}/${id}`);
      isPresent = true;
      const other = metadata?.container?.tags?.find((tag) => !tags.includes(tag));
      if (other !== undefined) return `it also has the tag ${other}`;
      await this.#github.call('DELETE', `${this.#path}/${id}`);
      return undefined;
    } catch (error) {
      // Other jobs draw on the same limit.
      if (isOutOfCalls(error)) return OUT_OF_CALLS;
      // 400 is for a package's last tagged version, and for a public one with many downloads.
      if (!(error instanceof GithubError) || ![400, 404].includes(error.status)) throw error;
      // A 404 for one that was just read means that the token may not delete it.
      return error.status === 400 || isPresent ? error.message : undefined;
    }
  }
}
