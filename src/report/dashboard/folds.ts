import { groupBy } from '../../base/collections.js';
import { count } from '../../base/text.js';
import { MOST_UNFOLDED } from '../../inspect/fold-variants.js';
import { wentWrong } from '../../run/status.js';
import type { FlavorReport } from '../sitrep.js';
import { markup, type Markup } from './html.js';

/**
 * In a large family, a section has one closed fold for the variants of each file. Those in trouble stay outside it.
 * `draw` gives undefined when it has nothing to show.
 */
export function withVariantsFolded(
  flavors: readonly FlavorReport[],
  draw: (flavors: readonly FlavorReport[], isInFold: boolean) => Markup | undefined,
): Markup | undefined {
  if (flavors.length <= MOST_UNFOLDED) return draw(flavors, false);
  const files = groupBy(flavors, ({ group, name }) => group ?? name);
  const folded = [...files]
    .map(([group, all]) => ({
      group,
      all,
      calm: all.filter((flavor) => !wentWrong(flavor) && !flavor.releases?.problems.length),
    }))
    .filter(({ calm }) => calm.length > 1);
  const hidden = new Set(folded.flatMap(({ calm }) => calm));
  const rest = flavors.filter((flavor) => !hidden.has(flavor));
  const parts = [
    rest.length > 0 ? draw(rest, false) : undefined,
    ...folded.map(({ group, all, calm }) => {
      const [content, size] = [
        draw(calm, true),
        count(calm.length, calm.length < all.length ? 'other variant' : 'variant'),
      ];
      return content && markup`<details><summary><b>${group}</b> <small>${size}</small></summary>${content}</details>`;
    }),
  ].filter((part) => part !== undefined);
  return parts.length > 0 ? markup`${parts}` : undefined;
}
