import * as imgbuild from '../../src/index.js';
import { testEnv } from './cli.js';
import type { ProjectFixture } from './project-fixture.js';

export const [DAY1, DAY2, DAY3] = ['2026-01-05', '2026-01-06', '2026-01-07'];
export const PASSING = { unit: { host: ['true'] } };

/** A release engineer's view of a site: the flavor `jax`, with made-up builds and suites that run on the host. */
export class ReleaseFixture {
  constructor(
    readonly fixture: ProjectFixture,
    tests: object = PASSING,
    flavorKeys: object = {},
  ) {
    this.define(tests, flavorKeys);
  }

  define(tests: object, flavorKeys: object = {}): void {
    this.fixture.folder.write({ 'flavors/jax.yaml': { image: 'scratch', priority: 1000, tests, ...flavorKeys } });
  }

  /** Builds and publishes, and gives the release's digest. */
  async release(date = DAY1, edition = date): Promise<string> {
    await this.fixture.build('jax', { date, edition });
    return (await this.fixture.publish()).images[0]!.digest!;
  }

  async verifiedRelease(date: string): Promise<string> {
    const digest = await this.release(date);
    await this.verify();
    const { outcome, refusals } = await this.promote();
    if (outcome !== 'done') throw new Error(JSON.stringify(refusals));
    return digest;
  }

  verify = (options: object = {}) => imgbuild.verify(this.#options(options));
  promote = (options: object = {}) => imgbuild.promote(this.#options(options));
  rollback = (options: object = {}) => imgbuild.rollback(this.#options(options));
  history = (options: object = {}) => imgbuild.history(this.#options(options));

  async verified(repository = 'final'): Promise<string | undefined> {
    return (await this.fixture.tags(repository))['latest-verified'];
  }

  /** Why promote says no. Fails if it writes anything. */
  async refusal(options: object = {}): Promise<string> {
    let text = '';
    const writes = await this.fixture.writesOf(async () => {
      const { outcome, refusals } = await this.promote(options);
      text = `${outcome}: ${refusals.map(({ message, hint }) => `${message}. ${hint}`).join('\n')}`;
    });
    if (writes.length > 0 || !text.startsWith('refused')) throw new Error(`${text}, with ${writes.length} writes`);
    return text;
  }

  #options({ env, ...options }: any) {
    return {
      flavor: 'jax',
      cwd: this.fixture.folder.path,
      ...options,
      env: testEnv({ ...this.fixture.folder.env, ...env }),
    };
  }
}

/** A host suite that runs a shell line in its results folder. */
export function writing(script: string, keys: object = {}): object {
  return { unit: { host: ['sh', '-c', `cd "$IMGBUILD_RESULTS" && ${script}`], ...keys } };
}

export const completed = (name: string) => `echo '{"state":"COMPLETED","exitcode":"0"}' >${name}-status.json`;

export function withMirror(fixture: ProjectFixture, settings: object = {}): ProjectFixture {
  return fixture.configure({
    repositories: { staging: fixture.name('staging'), final: [fixture.name('final'), fixture.name('mirror')] },
    ...settings,
  });
}
