import { InvalidFilesError, type Problem } from '../../base/errors.js';
import { isMapOfKeys } from '../../base/files/schema.js';
import type { KeyPath, YamlFile } from '../../base/files/yaml.js';
import { suggest } from '../../base/suggest.js';
import { listNames, lookUp, type Combination } from './matrix.js';

export const TEMPLATE_START = String.raw`\{\{\s*matrix\.`;
const TEMPLATE = new RegExp(String.raw`(\$*)${TEMPLATE_START}([^{}\s]*)\s*\}\}`, 'g');
const WHOLE_VALUE = new RegExp(String.raw`^\s*${TEMPLATE_START}([^{}\s]*)\s*\}\}\s*$`);
/** `{{matrix}}` has no axis, and `{{Matrix.X}}` has a capital letter. */
const MISSPELT = /\{\{\s*(?:matrix\s*|(?:Matrix|MATRIX)\.[^{}]*)\}\}/;
const LEFT_OUT = Symbol('left out');

export function hasTemplates(value: unknown): boolean {
  const text = JSON.stringify(value ?? '');
  return new RegExp(TEMPLATE_START).test(text) || MISSPELT.test(text);
}

/** Matches every text that the template can give. */
export function templatePattern(template: string): RegExp {
  const parts = template.replace(TEMPLATE, '\0').split('\0');
  return new RegExp(`^${parts.map((part) => part.replace(/\W/g, '\\$&')).join('.*')}$`, 'i');
}

/**
 * Replaces each `{{matrix.X}}` in the keys and values. One that is a whole value may stand for a list or a map.
 * A field that only other values of the axis have is empty, and as a whole value it leaves the key out.
 */
export function fillTemplates({ value, locate }: Pick<YamlFile, 'value' | 'locate'>, values: Combination): unknown {
  const problems: Problem[] = [];
  const refuse = (path: KeyPath, message: string, hint: string): string => {
    problems.push({ message, hint, location: locate(path) });
    return '';
  };
  const isKnown = (name: string): boolean => {
    const [axis = '', field, ...deeper] = name.split('.');
    return field !== undefined && deeper.length === 0 && values.get(axis)?.fields.has(field) === true;
  };

  const fillText = (text: string, path: KeyPath): string => {
    const misspelt = values.size > 0 ? MISSPELT.exec(text)?.[0] : undefined;
    if (misspelt)
      return refuse(path, `cannot read "${misspelt}"`, `Write it like {{matrix.${listNames(values)[0] ?? ''}}}.`);
    return text.replace(TEMPLATE, (whole, dollars: string, name: string) => {
      if (dollars.length % 2 === 1) {
        // Without a matrix it can only be meant for GitHub.
        return values.size === 0 ? whole : refuse(path, `cannot read "${whole}"`, 'Write it without the "$".');
      }
      const found = lookUp(values, name);
      if (typeof found === 'string') return dollars + found;
      if (found !== undefined) {
        return refuse(path, `matrix.${name} holds several values`, 'Use it as a whole value, with no text around it.');
      }
      if (isKnown(name)) return dollars;
      return refuse(path, `the matrix has no "${name}"`, suggest(name, listNames(values)) ?? 'Add it under "matrix".');
    });
  };

  const fill = (node: unknown, path: KeyPath): unknown => {
    if (typeof node === 'string') {
      const name = WHOLE_VALUE.exec(node)?.[1];
      if (name === undefined) return fillText(node, path);
      return lookUp(values, name) ?? (isKnown(name) ? LEFT_OUT : fillText(node, path));
    }
    if (Array.isArray(node)) {
      return node.flatMap((item: unknown, index) => {
        const filled = fill(item, [...path, index]);
        if (filled === LEFT_OUT) return [];
        return typeof item === 'string' ? filled : [filled];
      });
    }
    if (!isMapOfKeys(node)) return node;
    const entries = new Map<string, unknown>();
    for (const [written, inner] of Object.entries(node)) {
      const at = [...path, written];
      // The tag rules fill in their own, because a version from a matrix does not make a tag fixed.
      const filled = path.length === 0 && written.toLowerCase() === 'tags' ? inner : fill(inner, at);
      if (filled === LEFT_OUT) continue;
      const key = fillText(written, at);
      if (entries.has(key)) refuse(at, `the key "${key}" is given twice`, 'Keep one of them.');
      entries.set(key, filled);
    }
    return Object.fromEntries(entries);
  };

  const filled = fill(value, []);
  if (problems.length > 0) throw new InvalidFilesError(problems);
  return filled === LEFT_OUT ? undefined : filled;
}
