import { hashJson } from '../../base/canonical-json.js';
import { mapValues } from '../../base/collections.js';
import type { Digest } from '../../base/names/digest.js';
import { withNeededFlavors } from '../../config/project/graph.js';
import type { Flavor } from '../../config/project/project.js';

/**
 * Hashes of what the project's files say about building a flavor and those that it needs, on every architecture.
 * Runners that have the same checkout get the same ones, whatever their environment.
 */
export class FlavorDefinitions {
  readonly #own = new Map<Flavor, Digest>();

  hash(flavor: Flavor): Digest {
    return hashJson(
      withNeededFlavors(flavor).map((link) => {
        const digest = this.#own.get(link) ?? hashOwnDefinition(link);
        this.#own.set(link, digest);
        return digest;
      }),
    );
  }
}

function hashOwnDefinition(flavor: Flavor): Digest {
  const { name, image, refresh, contexts, parentContexts, siblings, labels, sources, recipes } = flavor;
  return hashJson({
    name,
    refresh,
    contexts: {
      ...contexts,
      ...Object.fromEntries(parentContexts.map((context) => [context, 'parent'])),
      ...mapValues(siblings, (sibling) => `flavor:${sibling.name}`),
    },
    labels,
    image: image?.text,
    sources: sources.map((source) => source.name),
    recipes: mapValues(Object.fromEntries(recipes), ({ dockerfile, target, args }) => ({
      target,
      dockerfile: dockerfile.text,
      args: mapValues(args, ({ text }) => text),
    })),
  });
}
