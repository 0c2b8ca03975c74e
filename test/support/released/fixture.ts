import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { ROOT, start, type Finished, type RunOptions } from '../cli.js';
import { GIT_ENV } from '../git.js';
import { Folder } from '../project.js';

export const FIXTURE = `${ROOT}test/fixtures/released`;
export const UPSTREAM = 'git://127.0.0.1:9/lib.git';
export const NIGHTS = ['2026-01-05', '2026-01-06', '2026-01-07', '2026-01-08'] as const;

/** The recorded lines of a file in the fixture that are not among the given ones. */
export function lostLines(file: string, current: readonly string[]): string[] {
  const present = new Set(current);
  const recorded = readFileSync(`${FIXTURE}/${file}`, 'utf8').trimEnd().split('\n');
  return recorded.filter((line) => !present.has(line));
}

/** A folder with `project` and its source's repository `upstream`, and the CLI to run there. */
export class ReleasedProject {
  readonly folder = new Folder();
  readonly path = this.folder.file('project');
  readonly env = {
    ...GIT_ENV,
    // The source's URL counts in fingerprints, so it must not depend on where the fixture is unpacked.
    GIT_CONFIG_COUNT: '1',
    GIT_CONFIG_KEY_0: `url.${this.folder.file('upstream')}.insteadOf`,
    GIT_CONFIG_VALUE_0: UPSTREAM,
  };

  constructor(readonly cli: string) {}

  unpack(name = 'project'): this {
    execFileSync('tar', ['-xzpf', `${FIXTURE}/${name}.tar.gz`, '--no-same-owner', '-C', this.folder.path]);
    return this;
  }

  run(command: string, env: RunOptions['env'] = {}): Promise<Finished> {
    const options = { cwd: this.path, env: { ...this.env, ...env } };
    return start(process.execPath, [this.cli, ...command.split(' '), '--json'], options).finished;
  }

  async json(command: string, wanted = 0): Promise<any> {
    const result = await this.run(command);
    if (result.code === wanted) return result.json;
    throw new Error(`imgbuild ${command} exited with ${result.code}, not ${wanted}:\n${result.stderr}${result.stdout}`);
  }

  [Symbol.dispose](): void {
    this.folder.remove();
  }
}
