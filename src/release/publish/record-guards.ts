import { canonicalJson } from '../../base/canonical-json.js';
import { unique } from '../../base/collections.js';
import type { Arch } from '../../base/names/platform.js';
import { compareText } from '../../base/text.js';
import { lineage, withNeededFlavors } from '../../config/project/graph.js';
import type { Flavor } from '../../config/project/project.js';
import { hasImage, recordOrder, type BuildRecord } from '../../run/records/record.js';
import { ALLOW_PARTIAL, type Allowances, type Refusal } from '../write/refusal.js';

export interface RecordCheck {
  /** The builds of the newest date, the most recent first. */
  readonly usable: readonly BuildRecord[];
  readonly refusals: readonly Refusal[];
}

/** The guards that need nothing but one flavor and stage's records. */
export function checkRecords(
  flavor: Flavor,
  byArch: ReadonlyMap<Arch, BuildRecord | undefined>,
  allow: Allowances,
): RecordCheck {
  const built = [...byArch.values()]
    .filter((record): record is BuildRecord => record !== undefined && hasImage(record))
    .sort((left, right) => compareText(right.date, left.date) || recordOrder(right) - recordOrder(left));
  const usable = built.filter(({ date }) => date === built[0]?.date);
  const refusals: Refusal[] = [];
  for (const [arch, record] of byArch) {
    if ((record && usable.includes(record)) ?? false) continue;
    if (allow.allowPartial && usable.length > 0) continue;
    const hint = usable.length > 0 ? ALLOW_PARTIAL : 'Build it.';
    refusals.push({ code: 'missing-architecture', message: `${arch} ${whyUnusable(record, usable[0]?.date)}`, hint });
  }
  const overrides = unique(usable.flatMap((record) => record.overrides));
  if (overrides.length > 0 && !allow.allowOverrides) {
    refusals.push({
      code: 'overridden',
      message: `it was built with ${overrides.join(' and ')}`,
      hint: usable.some(({ fromRelease }) => fromRelease)
        ? 'Give a hotfix its name with "imgbuild release NAME --from builds", which leaves the moving tags alone.'
        : 'Publish it with --mock, or give --allow-overrides.',
    });
  }
  const [first, ...others] = usable;
  for (const other of others) {
    const difference = first && differenceBetween(flavor, first, other);
    if (!difference) continue;
    const message = `${first.arch} and ${other.arch} were built from different ${difference}`;
    refusals.push({ code: 'mixed-inputs', message, hint: 'Build both in one run, or with one --lock.' });
  }
  return { usable, refusals };
}

function whyUnusable(record: BuildRecord | undefined, date = ''): string {
  if (!record) return 'is missing: it has no record';
  if (hasImage(record)) return `is missing for ${date}: its last build is of ${record.date}`;
  if (record.status === 'pending')
    return 'is pending: its build has not finished, or its parent or a sibling was rebuilt';
  return record.status === 'failed' ? 'failed to build' : `is missing: it was blocked (${record.reason ?? ''})`;
}

function differenceBetween(flavor: Flavor, left: BuildRecord, right: BuildRecord): string | undefined {
  const namesIn = (flavors: readonly Flavor[]): string[] =>
    flavors.flatMap(({ sources }) => sources.map(({ name }) => name));
  // One architecture may read a sibling that the other does not.
  const mayBeAbsent = (name: string): boolean =>
    namesIn(withNeededFlavors(flavor)).includes(name) && !namesIn(lineage(flavor)).includes(name);
  const sources = unique([left, right].flatMap(({ pins = {} }) => Object.keys(pins))).filter(
    (name) => (left.pins?.[name] && right.pins?.[name]) ?? !mayBeAbsent(name),
  );
  const moved = sources.filter(
    (name) => canonicalJson(left.pins?.[name] ?? null) !== canonicalJson(right.pins?.[name] ?? null),
  );
  if (moved.length > 0) return `pins (${moved.join(', ')})`;
  if (left.baseName === right.baseName && left.base !== right.base) return 'base images';
  if (left.definitions !== right.definitions) return 'definitions';
  const [edited] =
    Object.entries(left.reads ?? {}).find(([file, hash]) => (right.reads?.[file] ?? hash) !== hash) ?? [];
  return edited && `definitions (${edited})`;
}
