import { readText } from '../base/files/read.js';
import { looksSecret, redactor } from '../base/redact.js';
import { readsEnvironment } from '../config/project/variables.js';
import type { FingerprintedBuild } from './fingerprint-build.js';
import type { BuildContext } from './build-context.js';
import { resolveSecrets } from './settings.js';

const MAX_SECRET_BYTES = 100_000;

/** BuildKit prints each step with its args expanded, and whatever a step itself prints. */
export async function redactorFor(
  { job, spec }: FingerprintedBuild,
  { project, context: { env } }: BuildContext,
): Promise<(line: string) => string> {
  const values: (string | undefined)[] = [];
  for (const secret of Object.values(resolveSecrets(job.flavor, project))) {
    const fromFile = (file: string): Promise<string | undefined> =>
      readText(file, { maxBytes: MAX_SECRET_BYTES }).catch(() => undefined);
    values.push(secret.file === undefined ? env[secret.env ?? ''] : await fromFile(secret.file));
  }
  for (const [name, setting] of Object.entries({ ...job.recipe.args, ...job.recipe.volatileArgs })) {
    if (looksSecret(name + setting.text) && readsEnvironment(setting, env)) values.push(spec.args[name]);
  }
  return redactor(values);
}
