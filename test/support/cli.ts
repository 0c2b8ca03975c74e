import { spawn, type ChildProcess } from 'node:child_process';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('../..', import.meta.url));
export const CLI = `${ROOT}dist/cli.cjs`;

export interface Finished {
  /** Null when a signal ended it. */
  code: number | null;
  stdout: string;
  stderr: string;
  /** stdout, parsed. */
  readonly json: any;
}

export interface RunOptions {
  cwd?: string;
  env?: Record<string, string | undefined>;
}

/** npm fetches a package's dependencies, so it alone keeps the machine's own route to its registry. */
export const NPM_ROUTE = Object.fromEntries(
  ['HTTP_PROXY', 'HTTPS_PROXY', 'NO_PROXY', 'http_proxy', 'https_proxy', 'no_proxy', 'NODE_EXTRA_CA_CERTS'].map(
    (name) => [name, process.env[name]],
  ),
);

/** The tests' own environment, without the CI run that they may be part of, and with no way off this machine. */
export function testEnv(extra: RunOptions['env'] = {}): Record<string, string | undefined> {
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(GITHUB_|GITLAB_|GH_|AWS_|CI$|CI_|FORCE_COLOR$|NODE_EXTRA_CA_CERTS$|\w+_proxy$)/i.test(name),
  );
  // Nothing listens on port 9, and loopback hosts bypass a proxy.
  const proxies = {
    HTTP_PROXY: 'http://127.0.0.1:9',
    HTTPS_PROXY: 'http://127.0.0.1:9',
    NO_PROXY: '127.0.0.1,localhost',
  };
  return { ...Object.fromEntries(inherited), ...proxies, AWS_EC2_METADATA_DISABLED: 'true', ...extra };
}

export function start(
  program: string,
  args: string[],
  { cwd, env }: RunOptions = {},
): { child: ChildProcess; finished: Promise<Finished> } {
  const child = spawn(program, args, { cwd, env: testEnv(env), stdio: ['ignore', 'pipe', 'pipe'] });
  const output = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (output.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (output.stderr += text));
  const finished = new Promise<Finished>((resolve, reject) => {
    child.once('error', reject).once('close', (code) => {
      resolve(Object.defineProperty({ code, ...output } as Finished, 'json', { get: () => JSON.parse(output.stdout) }));
    });
  });
  return { child, finished };
}

/** Runs any program that has to succeed, and gives its output. */
export async function run(program: string, args: string[], options?: RunOptions): Promise<string> {
  const { code, stdout, stderr } = await start(program, args, options).finished;
  if (code !== 0) throw new Error(`${program} ${args.join(' ')} exited with ${code}:\n${stdout}${stderr}`);
  return stdout.trim();
}

export function startImgbuild(args: string[], options?: RunOptions): ReturnType<typeof start> {
  return start(process.execPath, [CLI, ...args], options);
}

/** Runs the built CLI. */
export function imgbuild(args: string[], options?: RunOptions): Promise<Finished> {
  return startImgbuild(args, options).finished;
}
