import { hostname } from 'node:os';
import path from 'node:path';
import { PassThrough } from 'node:stream';
import { buffer } from 'node:stream/consumers';
import { finished } from 'node:stream/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import type Docker from 'dockerode';
import { describeError, failure, ImgbuildError } from '../../base/errors.js';
import { readLines } from '../../base/lines.js';
import type { Redact } from '../../base/redact.js';
import { isAlive } from '../../base/process.js';
import { pathInside } from '../../base/files/tree.js';
import { unpackResults } from '../../base/files/unpack.js';
import { linuxPlatform, type Arch } from '../../base/names/platform.js';
import type { Engine } from './engine.js';

const OWNER = 'dev.imgbuild.owner';
/** The pause before each further try. Podman 5.8 sometimes answers 404 for what is there. */
const PODMAN_PAUSES_MS = [0, 50, 100, 200, 400, 800];

export interface ContainerSettings {
  readonly image: string;
  readonly arch: Arch;
  readonly command: readonly string[];
  readonly useEntrypoint?: boolean;
  readonly env: Readonly<Record<string, string>>;
  readonly mounts: readonly { readonly source: string; readonly target: string; readonly readOnly: boolean }[];
  /** `all`, a count, or `device=0,1`. */
  readonly gpus?: string;
  readonly shmSize?: number;
  readonly network?: string;
  readonly workdir?: string;
}

export interface ContainerRun extends ContainerSettings {
  /** Copied into `folder` afterwards, also when the run is cut short. One without an extension is created first. */
  readonly copyOut: readonly string[];
  /** Links among those are not copied. */
  readonly onLink?: (link: string, target: string) => void;
  readonly folder: string;
  readonly onLine: (line: string) => void;
  /** Masks a line that is so long that `onLine` gets it in pieces. */
  readonly redact?: Redact;
}

/** Gives the exit code. An abort kills the container and throws. Either way, none is left behind. */
export async function runContainer(
  { client, product }: Engine,
  run: ContainerRun,
  signal: AbortSignal,
): Promise<number> {
  signal.throwIfAborted();
  let container: Docker.Container | undefined;
  try {
    // Without `_query` and `_body`, dockerode repeats every option in the URL, which engines and proxies log.
    const request = { _query: { platform: linuxPlatform(run.arch) }, _body: toCreateOptions(run) };
    container = await client.createContainer(request as Docker.ContainerCreateOptions);
    const made = run.copyOut.filter((place) => !path.posix.extname(place) && !isMounted(place, run));
    await container.putArchive(await emptyFolders(made), { path: '/' });
    const exitCode = await runToEnd(client, container, run, signal);
    const fileFor = resultFiles(run.folder);
    const receiver = { fileFor, onLink: run.onLink };
    for (const place of run.copyOut)
      await fetchResults(container, place, receiver, { isPodman: product === 'Podman', wasMade: made.includes(place) });
    signal.throwIfAborted();
    return exitCode;
  } catch (cause) {
    signal.throwIfAborted();
    if (cause instanceof ImgbuildError) throw cause;
    throw failure('container-failed', `cannot run the container: ${engineMessage(cause)}`, { cause });
  } finally {
    await container?.remove({ force: true, v: true }).catch(() => undefined);
  }
}

/** Removes the containers of imgbuild processes on this machine that were killed outright. */
export async function removeOrphans({ client }: Engine): Promise<void> {
  for (const { Id, Labels } of await client.listContainers({ all: true, filters: { label: [OWNER] } })) {
    const [host, pid] = Labels[OWNER]?.split(' ') ?? [];
    if (host === hostname() && !isAlive(Number(pid)))
      await client
        .getContainer(Id)
        .remove({ force: true, v: true })
        .catch(() => undefined);
  }
}

function isMounted(place: string, { mounts }: ContainerRun): boolean {
  return mounts.some(({ target }) => `${place}/`.startsWith(path.posix.join(target, '/')));
}

export function toCreateOptions(run: ContainerSettings): Docker.ContainerCreateOptions {
  const devices = run.gpus?.startsWith('device=')
    ? { DeviceIDs: run.gpus.slice('device='.length).split(',') }
    : { Count: Number(run.gpus) || -1 };
  return {
    Image: run.image,
    WorkingDir: run.workdir,
    // An entrypoint that ignores its arguments would pass any suite.
    ...(run.useEntrypoint ? { Cmd: [...run.command] } : { Entrypoint: [...run.command], Cmd: [] }),
    Env: Object.entries(run.env).map(([name, value]) => `${name}=${value}`),
    Labels: { [OWNER]: `${hostname()} ${process.pid}` },
    HostConfig: {
      NetworkMode: run.network,
      ShmSize: run.shmSize,
      Mounts: run.mounts.map(({ source, target, readOnly }) => ({
        Type: 'bind',
        Source: source,
        Target: target,
        ReadOnly: readOnly,
      })),
      DeviceRequests:
        run.gpus === undefined || run.gpus === '0' ? undefined : [{ ...devices, Capabilities: [['gpu']] }],
    },
  };
}

async function emptyFolders(places: readonly string[]): Promise<Buffer> {
  const pack = (await import('tar-stream')).default.pack();
  for (const place of places)
    pack.entry({ name: path.posix.normalize(place).slice(1), type: 'directory', mode: 0o1777 });
  pack.finalize();
  return buffer(pack);
}

async function runToEnd(
  client: Docker,
  container: Docker.Container,
  { onLine, redact }: ContainerRun,
  signal: AbortSignal,
): Promise<number> {
  const output = await container.attach({ stream: true, stdout: true, stderr: true });
  const streams = [new PassThrough(), new PassThrough()] as const;
  for (const stream of streams) readLines(stream, onLine, redact);
  client.modem.demuxStream(output, ...streams);
  const drained = finished(output, { writable: false }).catch(() => undefined);
  const kill = (): void => void container.kill().catch(() => undefined);
  try {
    await container.start();
  } catch (error) {
    // That the image lacks the program is the suite's result, not the machine's fault.
    if (!/exec: .*(not found|no such file|permission denied)/i.test(describeError(error))) throw error;
    onLine(describeError(error).replace(/^.*?exec: /s, 'cannot run '));
    return 127;
  }
  signal.addEventListener('abort', kill);
  if (signal.aborted) kill();
  try {
    const { StatusCode } = (await container.wait()) as { StatusCode: number };
    await drained;
    await Promise.all(streams.map((stream) => finished(stream.end())));
    return StatusCode;
  } finally {
    signal.removeEventListener('abort', kill);
    for (const stream of streams) stream.removeAllListeners('data');
  }
}

type FileFor = (place: string, entry: string) => string | undefined;
type Receiver = Pick<ContainerRun, 'onLink'> & { readonly fileFor: FileFor };

/** Where an archive's entry goes. A second `junit.xml` gets a folder of its own, so that no report hides another. */
function resultFiles(folder: string): FileFor {
  const [origins, names] = [new Set<string>(), new Set<string>()];
  return (place, entry) => {
    const origin = path.posix.join(path.posix.dirname(place), entry);
    if (origins.has(origin)) return undefined;
    const short = entry.replace(/^[^/]*\//, '');
    const name = names.has(short) ? `container${origin}` : short;
    origins.add(origin);
    names.add(name);
    return pathInside(folder, name);
  };
}

/** Results that were lost must not pass for none, so a place counts as absent only if the engine can be believed. */
async function fetchResults(
  container: Docker.Container,
  place: string,
  receiver: Receiver,
  { isPodman, wasMade }: { isPodman: boolean; wasMade: boolean },
): Promise<void> {
  try {
    if (await copyOut(container, place, receiver)) return;
    for (const pause of isPodman ? PODMAN_PAUSES_MS : []) {
      await sleep(pause);
      if (await copyOut(container, place, receiver)) return;
    }
    if (isPodman && wasMade) throw new Error('Podman does not find it');
    // The answer is also 404 when someone has removed the container.
    await container.inspect();
  } catch (cause) {
    if (cause instanceof ImgbuildError) throw cause;
    throw failure('container-failed', `cannot copy ${place} out of the container: ${engineMessage(cause)}`, {
      hint: 'Run the suite again. Its command must not remove that folder.',
      cause,
    });
  }
}

export function engineMessage(error: unknown): string {
  return describeError(error)
    .replace(/^\(HTTP code \d+\)[^-]*- /, '')
    .trim();
}

/** False if it is not there. */
async function copyOut(container: Docker.Container, place: string, { fileFor, onLink }: Receiver): Promise<boolean> {
  const archive = await container.getArchive({ path: place }).catch((error: unknown) => {
    if ((error as { statusCode?: number }).statusCode === 404) return undefined;
    throw error;
  });
  if (!archive) return false;
  const entries = await unpackResults(
    archive,
    place,
    (entry) => fileFor(place, entry),
    (entry, target) => onLink?.(path.posix.join(path.posix.dirname(place), entry), target),
  );
  // An engine that fails after it has answered 200 sends nothing. Even an empty folder is one entry.
  if (entries === 0) throw new Error('the engine sent an empty archive');
  return true;
}
