import { listUrlSecrets } from '../base/names/url.js';
import { looksSecret, type Redact } from '../base/redact.js';
import { listVariables, readsEnvironment } from '../config/project/variables.js';
import type { BuildContext } from './build-context.js';
import type { FingerprintedBuild } from './fingerprint-build.js';
import { listGitUrls } from './git-logins.js';

/** BuildKit prints each step with its args expanded, and whatever a step itself prints. */
export function redactorFor({ job, spec }: FingerprintedBuild, { secrets, context: { env } }: BuildContext): Redact {
  const guessed = Object.entries({ ...job.recipe.args, ...job.recipe.volatileArgs })
    .filter(([name, setting]) => [name, ...listVariables(setting)].some(looksSecret) && readsEnvironment(setting, env))
    .map(([name]) => spec.args[name]);
  const urls = [...listGitUrls(job.flavor, spec.pins), ...Object.values(spec.args)];
  return secrets.redactor([...guessed, ...urls.flatMap(listUrlSecrets)]);
}
