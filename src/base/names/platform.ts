import { usageError } from '../errors.js';
import { suggest } from '../suggest.js';

export interface Platform {
  readonly os: string;
  readonly architecture: string;
  readonly variant?: string;
  readonly 'os.version'?: string;
  readonly 'os.features'?: readonly string[];
}

/** A Linux architecture in its normal spelling: `amd64`, `arm64`, `arm/v7`. */
export type Arch = string;

/** The variants of one architecture are in rising order. */
export const ARCHITECTURES: readonly Arch[] = [
  'amd64',
  'amd64/v2',
  'amd64/v3',
  'amd64/v4',
  'arm64',
  'arm64/v9',
  'arm/v5',
  'arm/v6',
  'arm/v7',
  '386',
  'ppc64le',
  'riscv64',
  's390x',
  'loong64',
  'mips64le',
];

const ALIASES = new Map([
  ['x86_64', 'amd64'],
  ['x86-64', 'amd64'],
  ['x64', 'amd64'],
  ['amd64/v1', 'amd64'],
  ['aarch64', 'arm64'],
  ['arm64/v8', 'arm64'],
  ['arm64/v8.0', 'arm64'],
  ['arm', 'arm/v7'],
  ['armhf', 'arm/v7'],
  ['armel', 'arm/v6'],
  ['i386', '386'],
  ['ia32', '386'],
  ['ppc64el', 'ppc64le'],
  ['mips64el', 'mips64le'],
]);

/** containerd's normal form, which is what decides whether two platforms are the same to a runtime. */
export function toArch({ architecture, variant }: Pick<Platform, 'architecture' | 'variant'>): Arch {
  const name = architecture.toLowerCase();
  const normal = ALIASES.get(name) ?? name;
  if (!variant) return normal;
  const spelled = `${normal.replace(/\/.*/, '')}/${variant.toLowerCase().replace(/^(?=\d)/, 'v')}`;
  return ALIASES.get(spelled) ?? spelled;
}

/** Takes `arm64`, `aarch64` and `linux/arm64/v8` alike. */
export function parseArch(text: string): Arch {
  const bare = text.trim().replace(/^linux\//i, '');
  const [architecture = '', ...variant] = bare.split('/');
  const arch = toArch({ architecture, variant: variant.join('/') });
  if (ARCHITECTURES.includes(arch)) return arch;
  throw usageError('unknown-architecture', `unknown architecture "${text}"`, { hint: suggest(bare, ARCHITECTURES) });
}

/** The architecture and its lower variants, whose images it also runs, in containerd's order of preference. */
export function runnableArchs(arch: Arch): Arch[] {
  const family = ARCHITECTURES.filter((other) => other.split('/')[0] === arch.split('/')[0]);
  return family.includes(arch) ? family.slice(0, family.indexOf(arch) + 1).reverse() : [arch];
}

/** The best of the `available` for an image of `arch` to be built on: `amd64` will do for `amd64/v3`. */
export function closestArch(arch: Arch, available: readonly Arch[]): Arch | undefined {
  return runnableArchs(arch).find((other) => available.includes(other));
}

/** A map's value for the architecture, or else for its closest lower variant. */
export function forClosestArch<T>(byArch: Readonly<Record<Arch, T | undefined>>, arch: Arch): T | undefined {
  return runnableArchs(arch)
    .map((other) => byArch[other])
    .find((value) => value !== undefined);
}

/** For `--arch`, which also takes `native`. A project's files must mean the same on every machine, so they do not. */
export function parseArchFlag(text: string): Arch {
  return /^\s*native\s*$/i.test(text) ? hostArch() : parseArch(text);
}

/** `linux/arm64`. Equal text means the same platform. */
export function formatPlatform(platform: Platform): string {
  const version = platform['os.version'];
  return `${platform.os.toLowerCase()}/${toArch(platform)}${version ? `:${version}` : ''}`;
}

export function linuxPlatform(arch: Arch): string {
  return `linux/${arch}`;
}

/** An architecture as part of a tag or a file name. */
export function archSlug(arch: Arch): string {
  return arch.replace('/', '');
}

export function hostArch(): Arch {
  return toArch({ architecture: process.arch === 'ppc64' ? 'ppc64le' : process.arch });
}
