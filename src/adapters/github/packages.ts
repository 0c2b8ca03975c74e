import type { Environment } from '../../base/events.js';
import { GithubError, type Github } from './api.js';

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

/** A repository on GHCR, whose registry API has no DELETE. */
export class ContainerPackage {
  readonly #github: Github;
  readonly #path: string;
  readonly #ids: ReadonlyMap<string, number>;

  private constructor(github: Github, path: string, versions: readonly PackageVersion[]) {
    this.#github = github;
    this.#path = path;
    this.#ids = new Map(versions.map(({ name, id }) => [name, id]));
  }

  /** `repository` is `owner/name`, and the owner an organisation or a user. */
  static async open(github: Github, repository: string): Promise<ContainerPackage> {
    const [owner = '', ...name] = repository.split('/');
    const open = async (kind: string): Promise<ContainerPackage> => {
      const path = `/${kind}/${owner}/packages/container/${encodeURIComponent(name.join('/'))}/versions`;
      return new ContainerPackage(github, path, await github.list<PackageVersion>(path));
    };
    return open('orgs').catch((error: unknown) => {
      if (error instanceof GithubError && error.status === 404) return open('users');
      throw error;
    });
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
      // 400 is for a package's last tagged version, and for a public one with many downloads.
      if (!(error instanceof GithubError) || ![400, 404].includes(error.status)) throw error;
      // A 404 for one that was just read means that the token may not delete it.
      return error.status === 400 || isPresent ? error.message : undefined;
    }
  }
}
