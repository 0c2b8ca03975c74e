import * as z from 'zod';
import { isMapOfKeys, keys, readAs } from '../../base/files/schema.js';
import type { YamlFile } from '../../base/files/yaml.js';
import { flavorSchema, variantShape, type FlavorKeys } from './flavor-file.js';
import { fillTemplates, hasTemplates } from './matrix-templates.js';
import type { Combination } from './matrix.js';
import type { Flavor } from './project.js';

const outlineShape = { ...variantShape, image: z.unknown().optional() };
const outlineSchema = keys(outlineShape);
/** The keys that decide which variants there are. Their templates are not filled in. */
export type Outline = z.output<typeof outlineSchema>;

/** A flavor's file or the project's `defaults`, before it is known which variant they are for. */
export interface WrittenKeys {
  readonly outline: Outline;
  readonly locate: Flavor['locate'];
  /** How long the keys are that must be read anew for each variant, in characters. */
  readonly templatedLength: number;
  /** `omit` takes out keys that do not apply, whose templates may name axes that this variant lacks. */
  readonly read: (values: Combination, omit?: (written: unknown) => unknown) => FlavorKeys;
}

export function readWrittenKeys({ value, locate }: Pick<YamlFile, 'value' | 'locate'>): WrittenKeys {
  const pick = (isWanted: (key: string) => boolean): unknown =>
    isMapOfKeys(value)
      ? Object.fromEntries(Object.entries(value).filter(([key]) => isWanted(key.toLowerCase())))
      : value;
  const rest = pick((key) => !Object.hasOwn(variantShape, key));
  const constant = hasTemplates(rest) ? undefined : readAs(flavorSchema, { value, locate });
  return {
    outline: readAs(outlineSchema, { value: pick((key) => Object.hasOwn(outlineShape, key)), locate }),
    locate: (...steps) => locate(steps),
    templatedLength: constant ? 0 : JSON.stringify(rest).length,
    read: (values, omit = (all) => all) =>
      constant ?? readAs(flavorSchema, { value: fillTemplates({ value: omit(rest), locate }, values), locate }),
  };
}
