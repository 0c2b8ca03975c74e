import { usageError } from '../../base/errors.js';
import { aboutEntry, splitEntries, parseFields, parseChoice, parseSwitch } from './fields.js';
import { parseTagTemplate, type Template } from './template.js';

export interface Affix {
  readonly template: Template;
  readonly onLatest: boolean;
}

/** docker/metadata-action's `flavor` input. It has nothing to do with a flavor of the family. */
export interface TagFlavor {
  readonly latest: 'auto' | 'true' | 'false';
  readonly prefix: Affix;
  readonly suffix: Affix;
}

export function parseTagFlavor(inputs: readonly string[]): TagFlavor {
  const none = { template: [], onLatest: false };
  let flavor: TagFlavor = { latest: 'auto', prefix: none, suffix: none };
  for (const entry of splitEntries(inputs)) {
    try {
      flavor = withEntry(flavor, entry);
    } catch (error) {
      throw aboutEntry('tag flavor', entry, error);
    }
  }
  return flavor;
}

function withEntry(before: TagFlavor, entry: string): TagFlavor {
  const flavor = { ...before };
  let affix: 'prefix' | 'suffix' | undefined;
  for (const [name, value] of parseFields(entry)) {
    if (name === undefined) throw usageError('invalid-tag-rule', `"${value}" is not key=value`);
    const key = parseChoice('key', name, ['latest', 'prefix', 'suffix', 'onlatest']);
    if (key === 'latest') {
      flavor.latest = parseChoice('latest setting', value, ['auto', 'true', 'false']);
    } else if (key !== 'onlatest') {
      affix = key;
      flavor[affix] = { ...flavor[affix], template: parseTagTemplate(value) };
    } else if (affix) {
      flavor[affix] = { ...flavor[affix], onLatest: parseSwitch(key, value) };
    } else {
      throw usageError('invalid-tag-rule', 'onlatest must follow a prefix or suffix on the same line');
    }
  }
  return flavor;
}
