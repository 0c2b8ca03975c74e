import * as imgbuild from '../../src/index.js';
import { testEnv } from './cli.js';
import type { ProjectFixture } from './project-fixture.js';
import { PASSING, withMirror } from './release-fixture.js';

const FLAVORS = ['base', 'jax'];

/** Two flavors with made-up builds, a suite that passes, and a mirror. */
export class NamedFixture {
  constructor(readonly fixture: ProjectFixture) {
    this.configure();
  }

  get common(): imgbuild.CommonOptions {
    return { cwd: this.fixture.folder.path, env: testEnv(this.fixture.folder.env) };
  }

  configure(settings: object = {}): void {
    withMirror(this.fixture, { defaults: { tests: PASSING }, ...settings });
  }

  /** Publishes both flavors, and promotes some. */
  async night(date: string, promoted = FLAVORS): Promise<void> {
    await Promise.all(FLAVORS.map((flavor) => this.fixture.build(flavor, { date })));
    await this.fixture.publish();
    await Promise.all(promoted.map((flavor) => this.promote(flavor)));
  }

  async promote(flavor: string): Promise<void> {
    await imgbuild.verify({ ...this.common, flavor });
    const { outcome, refusals } = await imgbuild.promote({ ...this.common, flavor });
    if (outcome !== 'done') throw new Error(JSON.stringify(refusals));
  }

  release(options: Partial<imgbuild.NamedReleaseOptions> = {}): Promise<imgbuild.NamedReleaseResult> {
    return imgbuild.release({ ...this.common, name: '26.01', ...options });
  }

  /** Each refusal's flavor and code. Fails if the command writes anything. */
  async refusals(options: Partial<imgbuild.NamedReleaseOptions>): Promise<string[]> {
    let result!: imgbuild.NamedReleaseResult;
    const writes = await this.fixture.writesOf(async () => (result = await this.release(options)));
    if (writes.length > 0 || result.outcome !== 'refused')
      throw new Error(`${result.outcome}, with ${writes.length} writes`);
    return result.refusals.map(({ flavor = '', code }) => `${flavor} ${code}`.trim());
  }

  /** Fails if any tag lacks a part. */
  async namedTags(name = '26.01'): Promise<string[]> {
    const lines = [];
    for (const repository of ['final', 'mirror'])
      for (const [tag, digest] of Object.entries(await this.fixture.wholeTags(repository)))
        if (tag.includes(`-${name}`)) lines.push(`${repository}:${tag} ${digest}`);
    return lines.sort();
  }
}
