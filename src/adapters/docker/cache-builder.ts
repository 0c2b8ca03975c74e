import type { Environment, RunContext } from '../../base/events.js';
import { digestHex, hashContent } from '../../base/names/digest.js';
import { hideCredentials } from '../../base/names/url.js';
import { csv } from './build-request.js';
import { buildx } from './buildx.js';

const PROXY_VARIABLES = ['HTTP_PROXY', 'HTTPS_PROXY', 'NO_PROXY'];

/** Starts a `docker-container` builder, which can export a cache where the classic image store's own cannot. */
export async function startCacheBuilder({
  env,
  signal,
  emit,
}: RunContext): Promise<{ name: string; error?: undefined } | { error: string }> {
  const proxy = proxyOptions(env);
  // A builder keeps the variables that it was created with, so other ones need another builder.
  const name = proxy.length > 0 ? `imgbuild-${digestHex(hashContent(proxy.join())).slice(0, 4)}` : 'imgbuild';
  const failed = (stderr: string): { error: string } => ({
    error: hideCredentials(stderr.trim().split('\n').at(-1) ?? '').replace(/^ERROR: /, ''),
  });
  const exists = async (): Promise<boolean> => (await buildx(['inspect', name], { env, signal })).exitCode === 0;
  if (!(await exists())) {
    emit({ type: 'notice', message: `creating the builder "${name}", because Docker's own cannot write build.cache` });
    const options = [
      '--driver-opt=network=host',
      ...proxy,
      '--buildkitd-flags=--allow-insecure-entitlement network.host',
    ];
    const created = await buildx(['create', `--name=${name}`, '--driver=docker-container', ...options], {
      env,
      signal,
    });
    // Another run may have been quicker.
    if (created.exitCode !== 0 && !(await exists())) return failed(created.stderr);
  }
  // Parallel builds would each try to create its container.
  const started = await buildx(['inspect', '--bootstrap', name], { env, signal });
  if (started.exitCode !== 0) return failed(started.stderr);
  // A node that did not start is reported among the details.
  const error = /^Error: +(.*)$/m.exec(started.stdout)?.[1];
  return error === undefined ? { name } : failed(error);
}

/** The builder pulls and pushes by itself, and inherits neither the engine's proxy nor ours. */
function proxyOptions(env: Environment): string[] {
  return PROXY_VARIABLES.flatMap((name) => {
    const value = [env[name], env[name.toLowerCase()]].find(Boolean);
    return value ? [`--driver-opt=${csv({ [`env.${name}`]: value })}`] : [];
  });
}
