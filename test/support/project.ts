import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { stringify } from 'yaml';
import { imgbuild, type Finished, type RunOptions } from './cli.js';

/** An object is written as YAML. A file that starts with `#!` is made executable. */
export type Files = Record<string, string | Uint8Array | object>;

/** A temporary folder, mostly holding a project. */
export class Folder {
  readonly path = realpathSync(mkdtempSync(join(tmpdir(), 'imgbuild-test-')));
  /** Laid over the environment of every command. */
  env: RunOptions['env'] = {};

  constructor(files: Files = {}) {
    this.write(files);
  }

  write(files: Files): this {
    for (const [name, content] of Object.entries(files)) {
      const text = typeof content === 'string' || content instanceof Uint8Array ? content : stringify(content);
      mkdirSync(dirname(this.file(name)), { recursive: true });
      writeFileSync(this.file(name), text, { mode: typeof text === 'string' && text.startsWith('#!') ? 0o755 : 0o644 });
    }
    return this;
  }

  file(name: string): string {
    return join(this.path, name);
  }

  read(name: string): string {
    return readFileSync(this.file(name), 'utf8');
  }

  /** Runs the CLI here. A string is split at its spaces. */
  imgbuild(args: string | string[], env: RunOptions['env'] = {}): Promise<Finished> {
    return imgbuild(typeof args === 'string' ? args.split(' ') : args, {
      cwd: this.path,
      env: { ...this.env, ...env },
    });
  }

  /** Runs the CLI with `--json`, requires the exit code, and gives the result. */
  async json(args: string | string[], code = 0, env: RunOptions['env'] = {}): Promise<any> {
    const result = await this.imgbuild([...(typeof args === 'string' ? args.split(' ') : args), '--json'], env);
    if (result.code === code) return result.json;
    throw new Error(
      `imgbuild ${String(args)} exited with ${result.code}, not ${code}:\n${result.stderr}${result.stdout}`,
    );
  }

  remove(): void {
    rmSync(this.path, { recursive: true, force: true });
  }

  [Symbol.dispose](): void {
    this.remove();
  }
}

/** From `flavor stage arch` to each image's status, for the result of `flavor` or `plan`. */
export function statuses({ images }: { images: any[] }): Record<string, string> {
  return Object.fromEntries(images.map(({ flavor, stage, arch, status }) => [`${flavor} ${stage} ${arch}`, status]));
}

/** The images that have this status, sorted. */
export function withStatus(result: { images: any[] }, wanted: string): string[] {
  return Object.entries(statuses(result))
    .flatMap(([name, status]) => (status === wanted ? [name] : []))
    .sort();
}
