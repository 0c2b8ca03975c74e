import { compareVersions, parseVersionOrder, type VersionOrder } from './version-order.js';

/** The values of one image, under names such as `matrix.os`, `args.VERSION` and `facts.python`. */
export type Values = Readonly<Record<string, string>>;

export const VALUE_NAME = /^(?:matrix|args|facts)\.\w[\w.-]*$/;
export const VERSION_PARTS = ['major', 'major_minor', 'version'] as const;
export type VersionPart = (typeof VERSION_PARTS)[number];

/** Other names for a build on the way to a release, as in 1.90.0-nightly, 25-ea and 4.0.0-M1. They are ordered like `dev`. */
const EARLY_BUILD = /snapshot|nightly|canary|next|ea|milestone|m(?=\d)/gi;
const PRERELEASE = `[-._~]?(?:dev|alpha|a|beta|b|preview|pre|rc|${EARLY_BUILD.source})(?:[-._]?\\d+)?(?![a-z])`;
/** A package's epoch, as in 1:9.2, is no part of the program's version. */
const VERSION = new RegExp(`^(?:\\d+:(?=\\d+\\.))?v?(\\d+(?:\\.\\d+)*)((?:${PRERELEASE})*)`, 'i');

/** A rule cannot give a tag with this value. Other rules still can. */
export class UnusableValue extends Error {
  constructor(
    message: string,
    readonly reason: 'unknown' | 'prerelease' | 'malformed',
  ) {
    super(message);
  }
}

export function valueKind(name: string): string {
  return name.slice(0, name.indexOf('.'));
}

export function valueKey(name: string): string {
  return name.slice(name.indexOf('.') + 1);
}

/** Undefined for a value that does not start with a version, such as a name or a commit. */
export function readVersion(value: string | undefined): VersionOrder | undefined {
  if (value === undefined || /^(?=.*[a-f])[0-9a-f]{7,64}$/.test(value)) return undefined;
  const [start, numbers = '', prerelease = ''] = VERSION.exec(value) ?? [];
  if (start === undefined) return undefined;
  // A package's revision, as in 17.6-2.pgdg13, follows its release. What comes after that says nothing of the order.
  const [revision = ''] = /^[-._+]?(?:post|patch|rev|r|p|u)?\d+(?![a-z])/i.exec(value.slice(start.length)) ?? [];
  return parseVersionOrder(`${numbers}${prerelease.replace(EARLY_BUILD, 'dev')}${revision && `-${revision}`}`);
}

export function takeVersionPart(name: string, value: string, part: VersionPart): string {
  const [, numbers, prerelease = ''] = (readVersion(value) && VERSION.exec(value)) ?? [];
  if (numbers === undefined) throw new UnusableValue(`${name} is "${value}", which is not a version`, 'malformed');
  if (part === 'version') return numbers + prerelease.replace('~', '');
  if (prerelease !== '') throw new UnusableValue(`${value} is a prerelease`, 'prerelease');
  const [major = '', minor] = numbers.split('.');
  if (part === 'major') return major;
  if (minor === undefined) throw new UnusableValue(`${name} is "${value}", which has no minor version`, 'malformed');
  return `${major}.${minor}`;
}

/** The first of `names` on which the two differ, if `left` has the higher version there. */
export function findHigherVersion(names: readonly string[], left: Values, right: Values): string | undefined {
  for (const name of names) {
    const [own, other] = [readVersion(left[name]), readVersion(right[name])];
    const order = own && other ? compareVersions(own, other) : 0;
    if (order !== 0) return order > 0 ? name : undefined;
  }
  return undefined;
}

/** Whether a matrix value is a version that can change while the flavor keeps its name. */
export function isMatrixVersion(value: string, flavor = ''): boolean {
  return (readVersion(value)?.numbers.length ?? 0) > 1 && !flavor.includes(value);
}

/** The versions that order a tag: those in its rule, and then those that spell one of them out, as 3.13.7 does 3.13. */
export function listOrderingVersions(own: readonly string[], all: readonly string[], values: Values): string[] {
  const numbersOf = (name: string): readonly number[] => readVersion(values[name])?.numbers ?? [];
  const direct = own.filter((name) => numbersOf(name).length > 0);
  const spellsOut = (name: string): boolean =>
    direct.some((short) => numbersOf(short).every((number, place) => numbersOf(name)[place] === number));
  return [...new Set([...direct, ...all.filter(spellsOut)])];
}
