import { hashJson } from '../../base/canonical-json.js';
import { mapValues } from '../../base/collections.js';
import type { Digest } from '../../base/names/digest.js';
import { lineage } from '../../config/project/graph.js';
import type { Flavor } from '../../config/project/project.js';

/**
 * Hashes of what the project's files say about building a flavor and its ancestors, on every architecture.
 * Runners that have the same checkout get the same ones, whatever their environment.
 */
export class FlavorDefinitions {
  readonly #own = new Map<Flavor, Digest>();

  hash(flavor: Flavor): Digest {
    return hashJson(
      lineage(flavor).map((link) => {
        const digest = this.#own.get(link) ?? hashOwnDefinition(link);
        this.#own.set(link, digest);
        return digest;
      }),
    );
  }
}

function hashOwnDefinition({ name, image, refresh, contexts, labels, sources, recipes }: Flavor): Digest {
  return hashJson({
    name,
    refresh,
    contexts,
    labels,
    image: image?.text,
    sources: sources.map((source) => source.name),
    recipes: mapValues(Object.fromEntries(recipes), ({ dockerfile, args }) => ({
      dockerfile: dockerfile.text,
      args: mapValues(args, ({ text }) => text),
    })),
  });
}
