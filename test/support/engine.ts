import { execFile } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

const run = promisify(execFile);
const script = fileURLToPath(new URL('../../scripts/rig/engine.sh', import.meta.url));

export interface Engine {
  /** Lay these over `process.env` to reach this engine. */
  env: { DOCKER_HOST: string; DOCKER_CONFIG: string; PATH: string };
  /** Stops the engine and removes its data. */
  stop(): Promise<void>;
}

/** Starts an empty Docker engine, with the containerd image store unless `classic` is set. Needs apt. */
export async function startEngine(options: { classic?: boolean; diskMegabytes?: number } = {}): Promise<Engine> {
  const dir = await mkdtemp(join(tmpdir(), 'imgbuild-test-engine-'));
  const stop = async () => {
    await run(script, ['stop', dir]);
    await rm(dir, { recursive: true, force: true });
  };
  try {
    const env = { ...process.env, RIG_ENGINE_MEGABYTES: options.diskMegabytes?.toString() };
    await run(script, ['start', dir, ...(options.classic ? ['--classic'] : [])], { env });
    return { env: await readEnv(join(dir, 'env')), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}

async function readEnv(file: string): Promise<Engine['env']> {
  const print = 'source "$1" && printf "%s\\0" "$DOCKER_HOST" "$DOCKER_CONFIG" "$PATH"';
  const { stdout } = await run('bash', ['-c', print, 'bash', file]);
  const [DOCKER_HOST = '', DOCKER_CONFIG = '', PATH = ''] = stdout.split('\0');
  return { DOCKER_HOST, DOCKER_CONFIG, PATH };
}
