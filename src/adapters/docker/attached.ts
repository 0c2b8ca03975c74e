import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { isatty } from 'node:tty';
import type Docker from 'dockerode';
import { failure } from '../../base/errors.js';
import type { RunContext } from '../../base/events.js';
import { linuxPlatform } from '../../base/names/platform.js';
import { engineMessage, toCreateOptions, type ContainerSettings } from './container.js';
import type { Engine } from './engine.js';

export interface AttachedRun extends ContainerSettings {
  readonly output: 'stdout' | 'stderr';
}

/**
 * Runs a container on this process's own input and output, and gives its exit code. None is left behind.
 * It is created through the API, which keeps its variables out of the process list. `docker` looks after the terminal.
 */
export async function runAttached({ client }: Engine, run: AttachedRun, { env, signal }: RunContext): Promise<number> {
  const output = run.output === 'stdout' ? 1 : 2;
  const Tty = isatty(0) && isatty(output);
  const streams = { Tty, OpenStdin: true, StdinOnce: true, AttachStdin: true, AttachStdout: true, AttachStderr: true };
  let container: Docker.Container | undefined;
  try {
    const request = { _query: { platform: linuxPlatform(run.arch) }, _body: { ...toCreateOptions(run), ...streams } };
    container = await client.createContainer(request as Docker.ContainerCreateOptions);
    const args = ['start', '--attach', '--interactive', container.id];
    const child = spawn('docker', args, { env, stdio: [0, output, 2] });
    const [exitCode] = (await once(child, 'exit', { signal })) as [number | null];
    // For a program that is not there, the engine has 127 and `docker` only 1.
    const { State } = await container.inspect();
    return State.ExitCode === 0 ? (exitCode ?? 1) : State.ExitCode;
  } catch (cause) {
    signal.throwIfAborted();
    throw failure('container-failed', `cannot run the container: ${engineMessage(cause)}`, { cause });
  } finally {
    // After an abort, this also ends `docker`, which then puts the terminal back as it was.
    await container?.remove({ force: true, v: true }).catch(() => undefined);
  }
}
