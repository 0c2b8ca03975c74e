import * as z from 'zod';
import { manifestSchema } from '../sources/manifest.js';
import { flavorSchema } from './flavor-file.js';
import { projectSchema } from './project-file.js';

/** The JSON Schemas for editors, by their file's name in docs/schemas. */
export function jsonSchemas(): Record<string, unknown> {
  const convert = (title: string, schema: z.ZodType): unknown => ({
    title,
    ...z.toJSONSchema(schema, { io: 'input', target: 'draft-7' }),
  });
  return {
    'imgbuild.schema.json': convert('An imgbuild project', projectSchema),
    'flavor.schema.json': convert('A flavor of an imgbuild project', flavorSchema),
    'manifest.schema.json': convert('The source pins of an imgbuild project', manifestSchema),
  };
}
