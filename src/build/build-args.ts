import { mapValues } from '../base/collections.js';
import type { Environment } from '../base/events.js';
import type { Recipe } from '../config/project/project.js';
import { expand } from '../config/project/variables.js';

/** Stands for an image that has no name in a registry, and for the base while its digest is not yet known. */
export const LOCAL_BASE = 'imgbuild.local/base';

/** buildx takes this arg from the environment, unless it is given. */
export const EPOCH_ARG = 'SOURCE_DATE_EPOCH';

/** BuildKit gives these to every step, and keeps them out of the history unless a stage declares them. */
export const PROXY_ARG = /^(HTTPS?|FTP|NO|ALL)_PROXY$/i;

/** BuildKit heeds these without an ARG line. */
export const IMPLICIT_ARG =
  /^(BUILDKIT_\w+|SOURCE_DATE_EPOCH|(TARGET|BUILD)(PLATFORM|OS|ARCH|VARIANT)|(HTTPS?|FTP|NO|ALL)_PROXY)$/i;

/** The flavor's own args of both kinds. */
export function expandArgs(
  { args, volatileArgs, baseArg, namesOwnBase }: Recipe,
  env: Environment,
): Record<string, string> {
  const epoch = env[EPOCH_ARG];
  return {
    ...(epoch ? { [EPOCH_ARG]: epoch } : {}),
    ...mapValues({ ...args, ...volatileArgs }, (setting) => expand(setting, env)),
    ...(namesOwnBase ? {} : { [baseArg]: LOCAL_BASE }),
  };
}
