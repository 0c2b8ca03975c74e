import type { Provenance } from '../adapters/docker/build-request.js';
import { listClientProxies } from '../adapters/docker/client-config.js';
import { usageError } from '../base/errors.js';
import { suggest } from '../base/suggest.js';
import { hasWrittenLogin } from '../config/project/secrets.js';
import { expand } from '../config/project/variables.js';
import type { Run } from '../run/run.js';
import { EPOCH_ARG } from './build-args.js';
import type { BuildContext } from './build-context.js';
import type { Job } from './jobs.js';

const MODES = ['min', 'max', 'false'] as const;

/** The project's `build.provenance`. Undefined leaves it to the builder, and is in no fingerprint. */
export function readProvenance({ project, context }: Pick<Run, 'project' | 'context'>): Provenance | undefined {
  const { provenance } = project.build;
  const text = provenance ? expand(provenance, context.env).trim().toLowerCase() : '';
  const mode = MODES.find((each) => each === text);
  if (mode !== undefined || text === '') return mode;
  throw usageError('invalid-file', `unknown provenance "${text}"`, {
    hint: suggest(text, MODES),
    location: provenance?.location,
  });
}

/** buildx passes the proxies of Docker's own settings as args, which `max` publishes. */
export async function checkProxies({ provenance, project, secrets, context }: BuildContext): Promise<void> {
  if (provenance !== 'max') return;
  // A proxy is often written without a scheme.
  const hasLogin = (url: string): boolean => secrets.occurIn(url.includes('://') ? url : `http://${url}`);
  if (!(await listClientProxies(context.env)).some(hasLogin)) return;
  throw usageError('holds-secret', `"provenance: max" would publish the password of a proxy in Docker's config.json`, {
    hint: 'Set build.provenance to min, or use a proxy that needs no password.',
    location: project.build.provenance?.location,
  });
}

/** `max` publishes the whole Dockerfile and the value of every arg, also of those that no step reads. */
export function checkProvenance(
  { flavor, recipe, stage }: Job,
  args: Readonly<Record<string, string>>,
  { provenance, secrets }: BuildContext,
): void {
  if (provenance !== 'max' || !stage) return;
  const remedy = (name: string): string =>
    `Pass it under "secrets", or set build.provenance to min. If it may be public, list ${name} under "harmless".`;
  for (const [name, setting] of Object.entries({ ...recipe.args, ...recipe.volatileArgs })) {
    const value = args[name] ?? '';
    if (value === '' || name === EPOCH_ARG || secrets.isHarmless(flavor.name, name)) continue;
    const isSecret = secrets.feed(name, setting, value) || secrets.occurIn(value);
    if (!isSecret && !Object.hasOwn(recipe.volatileArgs, name)) continue;
    const what = isSecret ? `the secret in the arg ${name}` : `the volatile arg ${name}`;
    throw usageError('holds-secret', `"provenance: max" would publish ${what}`, {
      hint: remedy(name),
      location: setting.location,
    });
  }
  const { name, text } = recipe.dockerfile;
  if (secrets.isHarmless(flavor.name, name)) return;
  const index = text.split('\n').findIndex((line) => hasWrittenLogin(line) || secrets.valuesOccurIn(line));
  if (index < 0) return;
  throw usageError('holds-secret', '"provenance: max" would publish the secret on this line', {
    hint: remedy(name),
    location: { file: name, line: index + 1 },
  });
}
