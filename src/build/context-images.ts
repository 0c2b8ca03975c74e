import type { Environment } from '../base/events.js';
import type { Flavor } from '../config/project/project.js';
import { expand } from '../config/project/variables.js';
import { findContext } from './dockerfile/chains.js';

/** The value of one of the flavor's `contexts`. The name of an image may hold variables. */
export function expandContext({ contexts, locate }: Flavor, name: string, env: Environment): string {
  const text = contexts[name] ?? '';
  return text.startsWith('docker-image://') ? expand({ text, location: locate('contexts', name) }, env) : text;
}

/** The reference of the image that `contexts` puts in the place of this name, if it does. */
export function findContextImage(flavor: Flavor, name: string, env: Environment): string | undefined {
  const context = findContext(Object.keys(flavor.contexts), name);
  if (context === undefined) return undefined;
  const [, scheme, reference] = /^(docker-image|oci-layout):\/\/(.*)$/s.exec(expandContext(flavor, context, env)) ?? [];
  return scheme === 'oci-layout' ? `oci:${reference ?? ''}` : reference;
}
