import type { BuildFailure } from '../adapters/docker/build-output.js';
import type { RegistryRepository } from '../base/names/reference.js';
import { findCredential, findCredentialForDocker } from '../oci/credentials.js';
import { accessHint } from '../oci/registry/access-hints.js';
import { VENDOR_SOURCE } from '../oci/registry/host-credentials.js';
import type { Login } from '../oci/store.js';
import type { Run } from '../run/run.js';
import type { FingerprintedBuild } from './fingerprint-build.js';
import type { BuildSettings } from './settings.js';

/** The logins that one build needs and that Docker does not have: ECR's tokens, Podman's logins, and those for a path. */
export class BuilderLogins {
  readonly #run: Run;
  /** A builder takes one login for each host, so the repositories that it writes to come first. */
  readonly #repositories: readonly RegistryRepository[];
  readonly #vendorLogins = new Map<string, Login>();
  #isRenewed = false;

  constructor(
    { base, others }: Pick<FingerprintedBuild, 'base' | 'others'>,
    { cache }: Pick<BuildSettings, 'cache'>,
    run: Run,
  ) {
    const read = [base?.store, ...[...others.values()].map(({ store }) => store), ...run.staging.readable];
    this.#run = run;
    this.#repositories = [run.staging.own.repository, cache, ...read.map((store) => store?.repository)].filter(
      (repository) => repository?.kind === 'registry',
    );
  }

  /** By host. */
  async current(): Promise<Map<string, Login>> {
    const logins = new Map<string, Login>();
    for (const repository of this.#repositories) {
      const { host } = repository;
      if (this.#repositories.find((other) => other.host === host) !== repository) continue;
      const token = await this.#run.registries.ecr.login(host);
      if (token) this.#vendorLogins.set(host, token);
      const stored = token ?? (await findCredentialForDocker(repository, this.#run.context));
      const { username = '', password = '', identityToken } = stored ?? {};
      if (password || identityToken) logins.set(host, { username, password, identityToken });
    }
    return logins;
  }

  /**
   * A builder keeps the login that it started with, and a build can outlast ECR's token. The refusal does not always
   * say that the token has expired, so one more try is made whenever there is a newer one.
   */
  async renewAfter(failure: BuildFailure): Promise<boolean> {
    const host = this.#refusedBy(failure)?.host;
    const used = host === undefined ? undefined : this.#vendorLogins.get(host);
    if (host === undefined || !used || this.#isRenewed) return false;
    this.#isRenewed = true;
    return (await this.#run.registries.ecr.login(host, used.password))?.password !== used.password;
  }

  async hintFor(failure: BuildFailure): Promise<string | undefined> {
    const repository = this.#refusedBy(failure);
    if (!repository) return undefined;
    const { context } = this.#run;
    const { host } = repository;
    const source = this.#vendorLogins.has(host)
      ? VENDOR_SOURCE
      : (await findCredential(repository, context).catch(() => undefined))?.source;
    const { isGithubActions } = context.ci;
    return accessHint({ host, source, isGithubActions, isWrite: failure.refused === 'push', said: failure.message });
  }

  #refusedBy({ refused, message }: BuildFailure): RegistryRepository | undefined {
    if (!refused) return undefined;
    // The engine's own push names no host, and only staging is pushed to that way.
    const { repository } = this.#run.staging.own;
    const pushedTo = refused === 'push' && repository.kind === 'registry' ? repository : undefined;
    return this.#repositories.find(({ host }) => message.includes(`${host}/`)) ?? pushedTo;
  }
}
