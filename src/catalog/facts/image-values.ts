import { canonicalJson } from '../../base/canonical-json.js';
import { unique } from '../../base/collections.js';
import { hashContent } from '../../base/names/digest.js';
import { formatPlatform } from '../../base/names/platform.js';
import { matchFact, readVariable, type Fact } from '../../config/project/fact-keys.js';
import { listMatrixValues } from '../../config/project/flavor-values.js';
import type { Flavor } from '../../config/project/project.js';
import { valueKey, valueKind, type Values } from '../../config/tags/values.js';
import type { PlatformImage } from '../../oci/image.js';
import type { Staging } from '../staging.js';
import { readStoredValues, type StoredValues } from './store.js';

/** What the images of one release say. */
export interface ImageValues {
  /** Those that all of them have and agree on. */
  readonly values: Values;
  /** `unread` also covers a fact that was read under another definition. */
  readonly unread: readonly string[];
  /** Each with a text such as `1.2 on linux/amd64 and 1.3 on linux/arm64`. */
  readonly disputed: readonly { readonly name: string; readonly text: string }[];
}

/** The time limit is left out, because it does not change the value. */
export function hashDefinition({ run, env, match }: Fact): string {
  return hashContent(canonicalJson([run ?? null, env ?? null, match ?? null]));
}

export function findFact({ facts }: Flavor, name: string): Fact | undefined {
  return valueKind(name) === 'facts' ? facts[valueKey(name)] : undefined;
}

/** These need nothing but the image, so they are known even for one that another tool published. */
function readVariableFacts({ facts }: Flavor, { config }: PlatformImage): StoredValues {
  const values: StoredValues = {};
  for (const [name, fact] of Object.entries(facts)) {
    const text = fact.env === undefined ? undefined : readVariable(fact, config.config?.Env);
    const value = text === undefined ? '' : matchFact(fact, text);
    if (value !== '') values[`facts.${name}`] = { value, definition: hashDefinition(fact) };
  }
  return values;
}

export async function readImageValues(
  staging: Staging,
  flavor: Flavor,
  names: readonly string[],
  images: readonly PlatformImage[],
): Promise<ImageValues> {
  const stored = await Promise.all(
    images.map(async (image) => ({ ...(await readStoredValues(staging, image)), ...readVariableFacts(flavor, image) })),
  );
  const matrix = listMatrixValues(flavor);
  const values: Record<string, string> = {};
  const unread: string[] = [];
  const disputed: { name: string; text: string }[] = [];
  for (const name of names) {
    const found = stored.map((each) => each[name]?.value);
    const [value, ...others] = unique(found.filter((each) => each !== undefined));
    const fact = findFact(flavor, name);
    const isCurrent = stored.every((each) => each[name] && each[name].definition === (fact && hashDefinition(fact)));
    if (!isCurrent && matrix[name] === undefined) unread.push(name);
    if (others.length > 0) {
      const places = images.map(({ platform }, index) => `${found[index] ?? 'unknown'} on ${formatPlatform(platform)}`);
      disputed.push({ name, text: places.join(' and ') });
    } else if (value !== undefined) values[name] = value;
  }
  return { values, unread, disputed };
}
