import { usageError } from '../../base/errors.js';
import { isMapOfKeys } from '../../base/files/schema.js';
import type { KeyPath, YamlFile } from '../../base/files/yaml.js';
import { suggest } from '../../base/suggest.js';
import type { FlavorKeys } from './flavor-file.js';
import type { Flavor } from './project.js';
import { readWrittenKeys, type WrittenKeys } from './written-keys.js';

/** Children get these from their parent. */
const FOR_ROOTS = ['image', 'arch', 'matrix', 'exclude'];
/** An entry of these maps is one value, whose parts make no sense when mixed with another's. */
const WHOLE_ENTRIES = new Set<PropertyKey>(['secrets', 'tags', 'facts']);

export interface LocatedKeys<Keys> {
  readonly keys: Keys;
  readonly locate: Flavor['locate'];
}

export function readDefaults(value: unknown, locate: YamlFile['locate']): WrittenKeys {
  const defaults = readWrittenKeys({ value, locate: (path) => locate(['defaults', ...path]) });
  for (const key of ['name', 'without'] as const) {
    if (defaults.outline[key] === undefined) continue;
    const location = defaults.locate(key);
    throw usageError('invalid-file', `"${key}" cannot have a default`, {
      hint: "Put it in a flavor's file.",
      location,
    });
  }
  return defaults;
}

/** What a flavor does not take from the defaults: each is a key, or a key and one of its entries. */
export function listDropped(without: readonly string[], isRoot: boolean): string[] {
  return isRoot ? [...without] : [...without, ...FOR_ROOTS];
}

/** A flavor's own arg also wins over a default of the other kind. */
export function listReplacedArgs({
  args = {},
  volatileArgs = {},
}: Pick<FlavorKeys, 'args' | 'volatileArgs'>): string[] {
  return [
    ...Object.keys(args).map((name) => `volatileArgs.${name}`),
    ...Object.keys(volatileArgs).map((name) => `args.${name}`),
  ];
}

/** `written` is the value of `defaults` as it is in the file. */
export function refuseUnknownDrops({ outline, locate }: WrittenKeys, written: unknown): void {
  if (!outline.without) return;
  const known = Object.entries(isMapOfKeys(written) ? written : {}).flatMap(([key, value]) => {
    const entries = isMapOfKeys(value) ? Object.keys(value) : [value].flat().filter(() => /^artifacts$/i.test(key));
    return [key, ...entries.map((entry) => `${key}.${String(entry)}`)];
  });
  const spellings = new Set(known.map(respell));
  for (const [index, name] of outline.without.entries()) {
    if (spellings.has(respell(name))) continue;
    const hint = suggest(name, known) ?? 'Remove it: the project has no defaults.';
    throw usageError('invalid-file', `the defaults have no "${name}"`, { hint, location: locate('without', index) });
  }
}

/** Keys can be in any letter case, but the names of entries, such as args, cannot. */
function respell(name: string): string {
  return name.replace(/^[^.]*/, (key) => key.toLowerCase());
}

export function omitKeys(keys: unknown, dropped: readonly string[]): Record<string, unknown> {
  const names = new Set(dropped.map(respell));
  const keep = (map: object, prefix: string): [string, unknown][] =>
    Object.entries(map).filter(([key]) => !names.has(respell(prefix + key)));
  return Object.fromEntries(
    keep(isMapOfKeys(keys) ? keys : {}, '').map(([key, value]) => [
      key,
      isMapOfKeys(value) ? Object.fromEntries(keep(value, `${key}.`)) : value,
    ]),
  );
}

/** Maps merge key by key, and the flavor's own value wins. */
export function applyDefaults<Keys extends object>(
  own: LocatedKeys<Keys>,
  defaults: LocatedKeys<Keys>,
  dropped: readonly string[],
): LocatedKeys<Keys> {
  const kept = omitKeys(defaults.keys, dropped);
  if (Object.keys(kept).length === 0) return own;
  return {
    keys: merge(own.keys, kept, []) as Keys,
    locate: (...path) => (isDefault(own.keys, kept, path) ? defaults : own).locate(...path),
  };
}

function merge(own: unknown, shared: unknown, path: KeyPath): unknown {
  if (!isMapOfKeys(own) || !isMapOfKeys(shared)) return own ?? shared;
  if (path.length === 2 && WHOLE_ENTRIES.has(path[0] ?? '')) return own;
  // A suite on the host and one in a container take different keys.
  if (path.length === 2 && path[0] === 'tests' && ((own.run && shared.host) ?? (own.host && shared.run))) return own;
  const merged = new Map(Object.entries(shared));
  for (const [key, value] of Object.entries(own)) merged.set(key, merge(value, merged.get(key), [...path, key]));
  return Object.fromEntries(merged);
}

function isDefault(own: unknown, shared: unknown, [step, ...rest]: KeyPath): boolean {
  if (own === undefined) return shared !== undefined;
  if (step === undefined || !isMapOfKeys(own) || !isMapOfKeys(shared)) return false;
  return isDefault(own[String(step)], shared[String(step)], rest);
}
