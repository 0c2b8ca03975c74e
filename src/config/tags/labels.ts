import { usageError } from '../../base/errors.js';
import { compareText } from '../../base/text.js';
import type { GitContext } from './git-context.js';
import { aboutEntry, splitEntries } from './fields.js';
import { render, type TagFacts } from './render.js';
import { parseTemplate } from './template.js';

export const OCI_PREFIX = 'org.opencontainers.image.';

/** The standard labels that describe where an image comes from. Unknown ones are empty, which hides inherited ones. */
export function standardLabels(
  { repository, sha }: GitContext,
  created: string,
  version: string,
): Record<string, string> {
  const values = {
    created,
    description: repository?.description,
    licenses: repository?.license,
    revision: sha,
    source: repository?.url,
    title: repository?.name,
    url: repository?.url,
    version,
  };
  return Object.fromEntries(Object.entries(values).map(([key, value]) => [OCI_PREFIX + key, value ?? '']));
}

/** `key=value` lines, with expressions. */
export async function renderLabels(inputs: readonly string[], facts: TagFacts): Promise<Record<string, string>> {
  const labels: [string, string][] = [];
  for (const entry of splitEntries(inputs)) {
    try {
      const [, key, value = ''] = /^([^=]+)=(.*)$/s.exec(await render(parseTemplate(entry), facts)) ?? [];
      if (key === undefined) throw usageError('invalid-tag-rule', 'it is not key=value');
      labels.push([key.trim(), value]);
    } catch (error) {
      throw aboutEntry('label', entry, error);
    }
  }
  return Object.fromEntries(labels);
}

export function sortLabels(labels: Readonly<Record<string, string>>): Record<string, string> {
  return Object.fromEntries(Object.entries(labels).sort(([left], [right]) => compareText(left, right)));
}
