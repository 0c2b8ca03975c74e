import { readText } from '../../base/files/read.js';
import { hideCredentials } from '../../base/names/url.js';
import { readsEnvironment } from '../../model/project/variables.js';
import type { Assessment } from './assess.js';
import type { Run } from './run.js';
import { secretsOf } from './settings.js';

/** Masking shorter values would garble the log, and show where they occur. */
const SHORTEST = 6;
const MAX_SECRET_BYTES = 100_000;
const SECRET_NAME = /token|secret|passw|credential|auth|key/i;

/** BuildKit prints each step with its args expanded, and whatever a step itself prints. */
export async function redactorFor(
  { job, ingredients }: Assessment,
  { project, context: { env } }: Run,
): Promise<(line: string) => string> {
  const values: (string | undefined)[] = [];
  for (const secret of Object.values(secretsOf(job.flavor, project))) {
    const fromFile = (file: string): Promise<string | undefined> =>
      readText(file, { maxBytes: MAX_SECRET_BYTES }).catch(() => undefined);
    values.push(secret.file === undefined ? env[secret.env ?? ''] : await fromFile(secret.file));
  }
  for (const [name, setting] of Object.entries({ ...job.recipe.args, ...job.recipe.volatileArgs })) {
    if (SECRET_NAME.test(name + setting.text) && readsEnvironment(setting, env)) values.push(ingredients.args[name]);
  }
  const secrets = values
    .flatMap((value) => value?.split('\n') ?? [])
    .map((line) => line.trim())
    .filter((line) => line.length >= SHORTEST)
    .sort((left, right) => right.length - left.length);
  return (line) =>
    secrets.reduce(
      (text, secret) => text.replaceAll(secret, '***'),
      line.includes('://') ? hideCredentials(line) : line,
    );
}
