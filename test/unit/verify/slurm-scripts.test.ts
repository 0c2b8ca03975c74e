import { execFileSync } from 'node:child_process';
import { mkdirSync, mkdtempSync, readdirSync, renameSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import fc from 'fast-check';
import { afterEach, beforeEach, describe, expect, test } from 'vitest';
import { jobFiles, sbatchArguments, type JobSpec } from '../../../src/adapters/slurm/batch-script.js';
import { Cluster, quote } from '../../../src/adapters/slurm/cluster.js';
import { claimFolder, releaseFolder } from '../../../src/adapters/slurm/job-folder.js';

const { signal } = new AbortController();
const DIGEST = `sha256:${'a'.repeat(64)}` as const;
const AWKWARD = [`it's "x" \\ é`, '$(echo ran) `echo ran` $HOME; *', 'two\n}\nlines\n', '-n', '%s', ''];
const SPEC: JobSpec = {
  nodes: 2,
  tasksPerNode: 8,
  gpusPerNode: 8,
  args: ['--time=5', '--comment=a b'],
  timeout: 61,
  runtime: 'pyxis',
  repository: { kind: 'registry', host: 'registry.example:5000', path: 'acme/staging' },
  digest: DIGEST,
  isPlainHttp: false,
  login: { username: 'robot', password: 'one $(registry-secret)' },
  command: ['python', 'train.py'],
  workdir: '/',
  env: { TOKEN: 'passed-secret' },
  mounts: [
    { source: 'mounts/0', target: '/tests', readOnly: true },
    { source: "/data/it's here", target: '/data', readOnly: false },
  ],
};

let folder: string;
beforeEach(() => void (folder = mkdtempSync(join(tmpdir(), 'slurm scripts-'))));
afterEach(() => rmSync(folder, { recursive: true }));

/** Gives an environment in which these scripts stand in for programs. */
function withPrograms(programs: Record<string, string>): Record<string, string> {
  mkdirSync(join(folder, 'bin'));
  for (const [name, body] of Object.entries(programs))
    writeFileSync(join(folder, 'bin', name), `#!/bin/sh\n${body}\n`, { mode: 0o755 });
  return { PATH: `${join(folder, 'bin')}:${process.env.PATH}` };
}

function content(spec: JobSpec, name: string): string {
  return String(jobFiles(spec).get(name)?.content);
}

describe('the way to the cluster', () => {
  test('any text is one word', async () => {
    const words = [...AWKWARD, ...fc.sample(fc.string({ unit: 'grapheme-ascii' }), { numRuns: 300, seed: 1 })];
    const said = await new Cluster(undefined, process.env).run(
      'try',
      `printf '%s\\0' ${words.map(quote).join(' ')}`,
      signal,
    );
    expect(said.split('\0').slice(0, -1)).toEqual(words);
  });

  test("ssh's command line has none of the script, and a greeting is no part of the answer", async () => {
    const cluster = new Cluster('ci@login', withPrograms({ ssh: 'echo Welcome; export ARGS="$*"; exec sh -s' }));
    expect(await cluster.run('try', 'echo "$ARGS"', signal)).toMatch(/^-T .*BatchMode=yes.* -- ci@login sh -s\n$/);
    expect(await text(await cluster.download('try', 'echo data', join(folder, 'file'), signal))).toBe('data\n');
  });

  test("sbatch does not get this machine's other variables", async () => {
    const cluster = new Cluster(undefined, { PATH: process.env.PATH, SBATCH_ACCOUNT: 'ml', GITHUB_TOKEN: 'secret' });
    expect(await cluster.run('try', 'echo "$SBATCH_ACCOUNT ${GITHUB_TOKEN-unset}"', signal)).toBe('ml unset\n');
  });

  test('a command that fails ends the script, and says why', async () => {
    const failing = new Cluster(undefined, process.env).run('submit', "sh -c 'echo refused >&2; exit 1'\ntrue", signal);
    await expect(failing).rejects.toThrow('cannot submit on this machine: refused');
  });

  test("a job's folder is taken from another machine's command only when that has gone quiet", async () => {
    const claim = () => claimFolder(new Cluster(undefined, process.env), join(folder, 'job'), signal);
    const first = await claim();
    releaseFolder(first);
    const mark = join(first, 'owner-000000000000-1');
    renameSync(join(first, readdirSync(first)[0]!), mark);
    expect(await claim()).toBe(join(folder, 'job-2'));
    utimesSync(mark, 0, 0);
    expect(await claim()).toBe(first);
    expect(await claim()).toBe(join(folder, 'job-3'));
  });
});

describe('the batch script', () => {
  /** The coordinator, and the words that srun gets. */
  function launch(spec: JobSpec): string[] {
    const programs = withPrograms({
      scontrol: 'case $* in *hostnames*) echo n1; echo n2 ;; *n1) echo "NodeName=n1 NodeAddr=10.0.0.1 X=y" ;; esac',
      srun: `printf '%s\\n' "$IMGBUILD_COORDINATOR" "$@"`,
      apptainer: 'echo "$*"',
    });
    const options = { cwd: folder, env: { ...programs, SLURM_JOB_ID: '4097' }, encoding: 'utf8' } as const;
    return execFileSync('sh', ['-c', content(spec, 'batch.sh')], options).split('\n');
  }

  test.for(['pyxis', 'apptainer'] as const)('holds no secret under %s, and nor does any command line', (runtime) => {
    const spec = { ...SPEC, runtime };
    const holders = [...jobFiles(spec)].filter(([, file]) => file.content.includes('-secret')).map(([name]) => name);
    expect(holders).toEqual(['task/variables', runtime === 'pyxis' ? 'login/.credentials' : 'login/variables']);
    expect(sbatchArguments(spec, 'name').join(' ')).not.toContain('-secret');
  });

  test("names the image in enroot's way for pyxis", () => {
    const words = launch(SPEC);
    expect(words[0]).toBe('10.0.0.1:61441');
    expect(words).toContain(`--container-image=registry.example:5000#acme/staging:${DIGEST}`);
    expect(words).toContain(
      `--container-mounts=${folder}/task:/.imgbuild,${folder}/mounts/0:/tests:ro,/data/it's here:/data`,
    );
  });

  test('gives enroot a login that it finds, and does not hand to a shell', () => {
    expect(content(SPEC, 'login/.credentials').split('\n')[0]).toBe(
      'machine registry.example login robot password "one \\$(registry-secret)"',
    );
  });

  test('pulls by digest once for apptainer, and asks it for the GPUs', () => {
    const words = launch({ ...SPEC, runtime: 'apptainer', login: undefined });
    expect(words[0]).toBe(`pull image.sif docker://registry.example:5000/acme/staging@${DIGEST}`);
    expect(words).toEqual(expect.arrayContaining(['--nv', 'mounts/0:/tests:ro', "/data/it's here:/data:rw"]));
  });

  test("the user's options come after the defaults, and before those that imgbuild depends on", () => {
    expect(sbatchArguments(SPEC, 'imgbuild-a').join(' ')).toBe(
      '--nodes=2 --ntasks-per-node=8 --gpus-per-node=8 --time=2 --time=5 --comment=a b ' +
        '--no-requeue --parsable --job-name=imgbuild-a --output=output.log batch.sh',
    );
  });
});
