import { hashJson } from '../../base/canonical-json.js';
import { mapValues } from '../../base/collections.js';
import type { Digest } from '../../base/names/digest.js';
import { lineage } from '../../config/project/graph.js';
import type { Flavor } from '../../config/project/project.js';

const known = new WeakMap<Flavor, Digest>();

/**
 * A hash of what the project's files say about building a flavor and its ancestors, on every architecture.
 * Runners that have the same checkout get the same one, whatever their environment.
 */
export function hashDefinitions(flavor: Flavor): Digest {
  return hashJson(lineage(flavor).map(ownDefinition));
}

function ownDefinition(flavor: Flavor): Digest {
  const { name, image, refresh, contexts, labels, sources } = flavor;
  const digest =
    known.get(flavor) ??
    hashJson({
      name,
      refresh,
      contexts,
      labels,
      image: image?.text,
      sources: sources.map((source) => source.name),
      recipes: mapValues(Object.fromEntries(flavor.recipes), ({ dockerfile, args }) => ({
        dockerfile: dockerfile.text,
        args: mapValues(args, ({ text }) => text),
      })),
    });
  known.set(flavor, digest);
  return digest;
}
