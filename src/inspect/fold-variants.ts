import { unique } from '../base/collections.js';

/** A family with more flavors than this is drawn with one node for all variants of a file. */
export const MOST_UNFOLDED = 40;

export interface Linked {
  readonly name: string;
  /** The name of its file. */
  readonly group?: string;
  readonly parent?: string;
  /** The flavors in its named contexts. */
  readonly siblings?: readonly string[];
}

/** One flavor, or the variants of one file whose parents are in one node. */
export interface FoldedNode<T> {
  readonly title: string;
  readonly members: readonly [T, ...T[]];
  readonly parent?: FoldedNode<T>;
  readonly siblings: readonly FoldedNode<T>[];
}

interface OpenNode<T> extends FoldedNode<T> {
  title: string;
  readonly members: [T, ...T[]];
  siblings: FoldedNode<T>[];
}

/** Links to flavors that are not among these are left out. */
export function foldVariants<T extends Linked>(
  flavors: readonly T[],
  isFolded = flavors.length > MOST_UNFOLDED,
): FoldedNode<T>[] {
  const byName = new Map(flavors.map((flavor) => [flavor.name, flavor]));
  const byKey = new Map<string, OpenNode<T>>();
  const nodeOf = new Map<string, OpenNode<T>>();
  const place = (flavor: T): OpenNode<T> => {
    const placed = nodeOf.get(flavor.name);
    if (placed) return placed;
    const above = byName.get(flavor.parent ?? '');
    const parent = above && place(above);
    const group = (isFolded && flavor.group) || flavor.name;
    const key = `${group} ${parent?.members[0].name ?? ''}`;
    const node = byKey.get(key) ?? { title: flavor.name, members: [flavor], parent, siblings: [] };
    if (byKey.has(key)) {
      node.members.push(flavor);
      node.title = group;
    }
    byKey.set(key, node);
    nodeOf.set(flavor.name, node);
    return node;
  };
  const nodes = unique(flavors.map(place));
  for (const node of nodes) {
    const names = node.members.flatMap(({ siblings = [] }) => siblings);
    node.siblings = unique(names.flatMap((name) => nodeOf.get(name) ?? [])).filter((other) => other !== node);
  }
  return nodes;
}
