import { cpSync, readdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { randomUUID } from 'node:crypto';
import { expect, vi, type TestContext } from 'vitest';
import { run, startImgbuild } from '../support/cli.js';
import { baseImage, familyFiles, repositoriesAt } from '../support/family.js';
import { Folder } from '../support/project.js';
import { startSlurm, type Slurm } from '../support/slurm.js';

const PATIENCE = { timeout: 120_000, interval: 200 };

/** Says that the task has started, and keeps it running until `release`. */
export const HOLD = `touch "$IMGBUILD_RESULTS/started.$IMGBUILD_TASK"; echo holding
until test -e "$IMGBUILD_RESULTS/released"; do sleep 0.2; done`;

export interface Verifying extends ReturnType<typeof startImgbuild> {
  /** Waits until the command has printed the text. */
  shows(text: string): Promise<void>;
}

export interface Job {
  id: string;
  name: string;
  state: string;
}

/** A project with the one flavor `app`, and a cluster of its own, so that every job there is this test's. */
export class ClusterProject {
  readonly folder = new Folder();
  readonly slurm: Slurm;

  private constructor(slurm: Slurm) {
    this.slurm = slurm;
    this.folder.env = { ...slurm.env };
  }

  /** Without a registry, the project uses the on-disk store. */
  static async start({ onTestFinished }: TestContext, registry?: string): Promise<ClusterProject> {
    const project = new ClusterProject(await startSlurm());
    onTestFinished(() => project.slurm.stop().then(() => project.folder.remove()));
    const repositories = registry && repositoriesAt(`${registry}/${randomUUID()}`);
    project.folder.write(familyFiles({ app: {} }, baseImage(), { arch: 'amd64', repositories }));
    return project;
  }

  logIn(host: string, { user, password }: { user: string; password: string }): void {
    const config = this.folder.file('docker');
    cpSync(process.env.DOCKER_CONFIG ?? `${process.env.HOME}/.docker`, config, {
      recursive: true,
      filter: (file) => !file.includes('/buildx'),
    });
    this.folder.write({
      'docker/config.json': JSON.stringify({ auths: { [host]: { auth: btoa(`${user}:${password}`) } } }),
    });
    this.folder.env = { ...this.folder.env, DOCKER_CONFIG: config };
  }

  /** Gives the flavor the suite `train`, which runs the script on both nodes, and builds it. */
  build(script: string, { slurm, ...keys }: { slurm?: object; [key: string]: unknown } = {}): Promise<any> {
    const settings = { nodes: 2, runtime: 'apptainer', dir: this.slurm.dir, ...slurm };
    const train = { run: ['sh', '-ec', script], ...keys, slurm: settings };
    this.folder.write({ 'flavors/app.yaml': { image: baseImage(), tests: { train } } });
    return this.folder.json('flavor app');
  }

  verify(): Verifying {
    const { path: cwd, env } = this.folder;
    const started = startImgbuild(['verify', 'app', '--verbose', '--json'], { cwd, env });
    let output = '';
    started.child.stderr!.on('data', (text) => (output += text));
    return { ...started, shows: (text) => vi.waitFor(() => expect(output).toContain(text), PATIENCE) };
  }

  /** Requires the exit code, and gives the cells' results. */
  async results({ finished }: Verifying, code: number): Promise<any[]> {
    const ended = await finished;
    expect(ended.code, ended.stderr).toBe(code);
    return ended.json.results;
  }

  command(program: string, ...args: string[]): Promise<string> {
    return run(program, args, { env: this.slurm.env });
  }

  /** Every job that was submitted, ended or not. */
  async jobs(): Promise<Job[]> {
    const lines = await this.command('squeue', '--noheader', '--states=all', '--sort=i', '--format=%i %T %j');
    return [...lines.matchAll(/^(\d+) (\S+) (.*)$/gm)].map(([, id, state, name]) => ({ id, state, name }) as Job);
  }

  /** Waits until the jobs have these states, since a cancelled job takes a moment to end. */
  async expectStates(...states: unknown[]): Promise<void> {
    await vi.waitFor(async () => expect((await this.jobs()).map(({ state }) => state)).toEqual(states), PATIENCE);
  }

  /** Waits until both tasks of this many jobs have reached HOLD, and gives the function that lets them go on. */
  async held({ finished }: Verifying, jobs = 1): Promise<() => void> {
    let ended: string | undefined;
    void finished.then(({ stderr }) => (ended = stderr));
    const started = () => this.sharedFiles().filter((file) => /\/started\.\d$/.test(file));
    await vi.waitUntil(() => ended !== undefined || started().length === 2 * jobs, PATIENCE);
    if (ended !== undefined) throw new Error(`imgbuild ended before its tasks had started:\n${ended}`);
    const folders = new Set(started().map(dirname));
    return () => folders.forEach((folder) => writeFileSync(join(folder, 'released'), ''));
  }

  sharedFiles(): string[] {
    const list = (dir: string): string[] => {
      try {
        return readdirSync(dir, { withFileTypes: true }).flatMap((entry) =>
          entry.isDirectory() ? list(join(dir, entry.name)) : join(dir, entry.name),
        );
      } catch (error) {
        // A running job removes folders of its own.
        if ((error as NodeJS.ErrnoException).code === 'ENOENT') return [];
        throw error;
      }
    };
    return [this.slurm.dir, `${this.slurm.state}/remote-files`].flatMap(list);
  }
}
