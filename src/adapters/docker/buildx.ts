import path from 'node:path';
import type { RunContext } from '../../base/events.js';
import { readJson } from '../../base/files/read.js';
import { inTemporaryFolder } from '../../base/files/temporary.js';
import { isDigest, type Digest } from '../../base/names/digest.js';
import { runProgram, type ProgramOptions, type ProgramResult } from '../../base/process.js';
import { isObject } from '../../oci/parse-manifest.js';
import type { Login } from '../../oci/store.js';
import { BuildOutput, type BuildFailure } from './build-output.js';
import { buildArguments, type BuildRequest } from './build-request.js';
import { configWithLogins } from './client-config.js';
import { connectEngine } from './engine.js';

const MAX_METADATA_BYTES = 50_000_000;

export interface BuildWatcher {
  /** Takes secrets out of a line, before anything else sees it. */
  readonly redact: (line: string) => string;
  readonly onLine: (line: string) => void;
  readonly onStep: (name: string) => void;
}

export type BuildOutcome =
  { readonly digest?: Digest; readonly failure?: undefined } | { readonly failure: BuildFailure };

export function buildx(args: readonly string[], options: ProgramOptions): Promise<ProgramResult> {
  return runProgram('docker', ['buildx', ...args], options);
}

export async function runBuild(
  request: BuildRequest,
  logins: ReadonlyMap<string, Login>,
  watcher: BuildWatcher,
  context: RunContext,
): Promise<BuildOutcome> {
  if (logins.size === 0) return runWithConfig(request, watcher, context);
  // CI may upload the project's folder, so logins go there only for a snap, which cannot see our /tmp.
  const isSnap = (await connectEngine(context).catch(() => undefined))?.isSnap;
  return inTemporaryFolder(
    async (folder) => {
      const env = { ...context.env, ...(await configWithLogins(folder, logins, context.env)) };
      return runWithConfig(request, watcher, { ...context, env });
    },
    isSnap ? request.folder : undefined,
  );
}

function runWithConfig(
  request: BuildRequest,
  watcher: BuildWatcher,
  { env, signal }: RunContext,
): Promise<BuildOutcome> {
  return inTemporaryFolder(async (folder) => {
    const metadataFile = path.join(folder, 'metadata.json');
    const output = new BuildOutput();
    const onLine = (rawLine: string): void => {
      const line = watcher.redact(rawLine);
      watcher.onLine(line);
      const step = output.read(line);
      if (step !== undefined) watcher.onStep(step);
    };
    const { exitCode } = await buildx(buildArguments(request, metadataFile), {
      signal,
      onLine,
      redact: watcher.redact,
      cwd: request.folder,
      env: {
        // BuildKit 0.32 would push an attestation before the image that is its subject, which GitLab refuses.
        BUILDX_NO_DEFAULT_OCI_ARTIFACT: 'true',
        // Only the digest is read from the metadata file. The image keeps its provenance.
        BUILDX_METADATA_PROVENANCE: 'disabled',
        ...env,
        ...request.env,
      },
    });
    if (exitCode !== 0) return { failure: output.failure(exitCode) };
    const metadata = await readJson(metadataFile, { maxBytes: MAX_METADATA_BYTES });
    const digest = isObject(metadata) ? metadata['containerimage.digest'] : undefined;
    return { digest: isDigest(digest) ? digest : undefined };
  }, request.folder);
}

export interface BuilderInfo {
  readonly driver?: string;
  readonly platforms: readonly string[];
  readonly error?: string;
}

/** `inspect` has no machine-readable form in the oldest buildx that imgbuild works with. */
export async function inspectBuilder(name: string | undefined, { env, signal }: RunContext): Promise<BuilderInfo> {
  const { exitCode, stdout, stderr } = await buildx(['inspect', ...(name ? ['--', name] : [])], { env, signal });
  const values = (key: string): string[] =>
    [...stdout.matchAll(new RegExp(`^${key}: +(.*)$`, 'gm'))].map(([, value = '']) => value);
  return {
    driver: values('Driver')[0],
    platforms: values('Platforms').flatMap((list) => list.replaceAll('*', '').split(/,\s*/)),
    error: exitCode === 0 ? values('Error')[0] : stderr.trim().replace(/^ERROR: /, ''),
  };
}
