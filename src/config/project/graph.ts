import picomatch from 'picomatch';
import { unique } from '../../base/collections.js';
import { usageError } from '../../base/errors.js';
import type { Stage } from '../../base/names/image.js';
import { listChoices, suggest } from '../../base/suggest.js';
import type { Flavor, Project } from './project.js';

/** The flavor of this name, or the variants of the file of this name, or the flavors whose name or file fits a glob. */
function matchFlavors({ flavors }: Project, written: string): [Flavor, ...Flavor[]] {
  const name = written.trim().toLowerCase();
  const exact = flavors.get(name);
  if (exact) return [exact];
  const isGlob = /[*?[]/.test(name);
  const fits = isGlob ? picomatch(name, { nonegate: true }) : (each: string): boolean => each === name;
  const all = [...flavors.values()];
  const [first, ...rest] = all.filter((flavor) => fits(flavor.name) || fits(flavor.group));
  if (first) return [first, ...rest];
  const known = unique(all.flatMap((flavor) => [flavor.group, flavor.name]));
  const hint = suggest(written, known) ?? 'The project has none yet: add flavors/<name>.yaml.';
  throw usageError('unknown-flavor', isGlob ? `no flavor matches "${written}"` : `unknown flavor "${written}"`, {
    hint,
  });
}

/** For commands that work on exactly one flavor. */
export function findFlavor(project: Project, name: string): Flavor {
  const matches = matchFlavors(project, name);
  if (matches.length === 1) return matches[0];
  throw usageError('ambiguous-flavor', `"${name}" stands for ${matches.length} flavors, but this command takes one`, {
    hint: listChoices(matches.map((flavor) => flavor.name)),
  });
}

/** The named flavors, or all of them when none is named. */
export function selectFlavors(project: Project, names: readonly string[] = []): Flavor[] {
  if (names.length > 0) return unique(names.flatMap((name) => matchFlavors(project, name)));
  if (project.flavors.size > 0) return [...project.flavors.values()];
  throw usageError('no-flavors', 'the project has no flavors', { hint: 'Add flavors/<name>.yaml.' });
}

/** A mistake in an experimental flavor's settings fails that flavor alone, unless nothing else was asked for. */
export function stopsOnMistake(flavor: Flavor, named: readonly Flavor[]): boolean {
  return !flavor.experimental || named.every(({ experimental }) => experimental);
}

/** An experimental flavor has only mock releases, and so a mock history. */
export function releasesAsMock({ experimental }: Flavor, isMockRun: boolean): boolean {
  return isMockRun || experimental;
}

/** The flavor and its ancestors, root first. */
export function lineage(flavor: Flavor): Flavor[] {
  const chain: Flavor[] = [];
  for (let link: Flavor | undefined = flavor; link; link = link.parent) chain.push(link);
  return chain.reverse();
}

/** The flavors that must be built before this one: its parent and its siblings. */
function neededFlavors({ parent, siblings }: Flavor): Flavor[] {
  return unique([...(parent ? [parent] : []), ...Object.values(siblings)]);
}

/** The flavor and all that it is made from, each after the flavors that it needs. */
export function withNeededFlavors(flavor: Flavor): Flavor[] {
  const found = new Set<Flavor>();
  const visit = (each: Flavor): void => {
    if (found.has(each)) return;
    for (const needed of neededFlavors(each)) visit(needed);
    found.add(each);
  };
  visit(flavor);
  return [...found];
}

/** The stage that children are built on, which is also the one built straight on the parent. */
export function firstStage({ stages }: Flavor): Stage {
  return stages[0] ?? 'final';
}

/** Why a flavor has no suite to run, and the remedy. */
export function describeNoSuites({ name, declaredTests }: Flavor): { message: string; hint: string } {
  return declaredTests.length === 0
    ? { message: `${name} has no suites`, hint: 'Add one under "tests" in its file.' }
    : { message: `every suite of ${name} is off`, hint: 'Turn one on: see "enable" in its file.' };
}
