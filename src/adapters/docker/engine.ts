import { readFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import path from 'node:path';
import type Docker from 'dockerode';
import { describeError, failure, ImgbuildError } from '../../base/errors.js';
import type { Environment, RunContext } from '../../base/events.js';
import { unlessMissing } from '../../base/files/read.js';
import { toArch, type Arch } from '../../base/names/platform.js';
import { hideCredentials } from '../../base/names/url.js';
import { runProgram } from '../../base/process.js';
import { withTimeout } from '../../base/timeout.js';
import { dockerConfigFolder } from '../../oci/credentials.js';

const DEFAULT_ADDRESS = 'unix:///var/run/docker.sock';
const ANSWER_SECONDS = 120;

export interface Engine {
  readonly client: Docker;
  /** Podman serves Docker's API, and loads images as the classic store does. */
  readonly product: 'Docker' | 'Podman';
  readonly isSnap: boolean;
  readonly version: string;
  readonly arch: Arch;
  readonly imageStore: 'containerd' | 'classic';
  /** Where it keeps its data, if that is on this machine and not in a virtual one or outside our container. */
  readonly localFolder?: string;
}

interface EngineInfo {
  readonly Name?: string;
  readonly ServerVersion: string;
  readonly Architecture: string;
  readonly BuildahVersion?: string;
  readonly DockerRootDir?: string;
  readonly DriverStatus?: readonly (readonly string[])[] | null;
}

/** The engine that the `docker` command would talk to. */
export async function connectEngine(context: RunContext): Promise<Engine> {
  const { address, tlsFolder } = await findEngine(context);
  const { default: Dockerode } = await import('dockerode');
  try {
    const client = new Dockerode(await connectionTo(address, tlsFolder, context.env));
    // The types lack the options that dockerode takes here.
    const asked = client as unknown as { info(options: { abortSignal: AbortSignal }): Promise<EngineInfo> };
    const silent = new Error('it does not answer');
    const info = await withTimeout(ANSWER_SECONDS, silent, context.signal, (abortSignal) =>
      asked.info({ abortSignal }).catch((error: unknown) => {
        abortSignal.throwIfAborted();
        throw error;
      }),
    );
    const usesContainerd = info.DriverStatus?.some((row) => row.includes('io.containerd.snapshotter.v1'));
    const arch = toArch({ architecture: info.Architecture });
    return {
      client,
      arch,
      product: info.BuildahVersion === undefined ? 'Docker' : 'Podman',
      isSnap: info.DockerRootDir?.startsWith('/var/snap/docker/') ?? false,
      localFolder: address.startsWith('unix:') && info.Name === hostname() ? info.DockerRootDir : undefined,
      version: info.ServerVersion,
      imageStore: usesContainerd ? 'containerd' : 'classic',
    };
  } catch (cause) {
    context.signal.throwIfAborted();
    throw failure('engine-unreachable', `cannot reach Docker at ${hideCredentials(address)}: ${describeError(cause)}`, {
      hint: 'Start Docker, or set DOCKER_HOST to an engine that you have permission to use.',
      cause,
    });
  }
}

async function findEngine({ env, signal }: RunContext): Promise<{ address: string; tlsFolder?: string }> {
  if (env.DOCKER_HOST) {
    const tlsFolder = env.DOCKER_TLS_VERIFY ? (env.DOCKER_CERT_PATH ?? dockerConfigFolder(env)) : undefined;
    return { address: env.DOCKER_HOST, tlsFolder };
  }
  const format = '{{.Endpoints.docker.Host}}\n{{if .TLSMaterial}}{{.Storage.TLSPath}}{{end}}';
  try {
    const { stdout } = await runProgram('docker', ['context', 'inspect', '--format', format], { env, signal });
    const [address = '', tlsPath] = stdout.split('\n');
    return { address: address || DEFAULT_ADDRESS, tlsFolder: tlsPath ? path.join(tlsPath, 'docker') : undefined };
  } catch (error) {
    if (error instanceof ImgbuildError && error.code === 'program-missing') return { address: DEFAULT_ADDRESS };
    throw error;
  }
}

/** Names every field, because dockerode fills the gaps from `process.env`. */
async function connectionTo(
  address: string,
  tlsFolder: string | undefined,
  env: Environment,
): Promise<Docker.DockerOptions> {
  const socketPath = /^(?:unix|npipe):\/\/(.*)$/.exec(address)?.[1];
  if (socketPath !== undefined) return { socketPath, host: undefined, protocol: 'http' };
  const { protocol, hostname: host, port, username } = new URL(address.includes('://') ? address : `tcp://${address}`);
  if (protocol === 'ssh:') {
    return {
      protocol: 'ssh',
      host,
      port: port || 22,
      username,
      socketPath: undefined,
      sshOptions: { agent: env.SSH_AUTH_SOCK },
    };
  }
  if (tlsFolder === undefined) return { protocol: 'http', host, port: port || 2375, socketPath: undefined };
  const [ca, cert, key] = await Promise.all(
    ['ca', 'cert', 'key'].map((name) => unlessMissing(readFile(path.join(tlsFolder, `${name}.pem`)))),
  );
  return { protocol: 'https', host, port: port || 2376, socketPath: undefined, ca, cert, key };
}
