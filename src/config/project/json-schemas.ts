import * as z from 'zod';
import { mapValues } from '../../base/collections.js';
import { manifestSchema } from '../sources/manifest.js';
import { flavorSchema } from './flavor-file.js';
import { TEMPLATE_START } from './matrix-templates.js';
import { projectSchema } from './project-file.js';

type JsonSchema = z.core.JSONSchema.JSONSchema;
type Part = JsonSchema | boolean;

const definitions = { template: { type: 'string', pattern: TEMPLATE_START } };
const WITHOUT_TEMPLATES = new Set(['matrix', 'exclude', 'without', 'tags']);

/** The JSON Schemas for editors, by their file's name in docs/schemas. */
export function jsonSchemas(): Record<string, unknown> {
  const convert = (schema: z.ZodType): JsonSchema => z.toJSONSchema(schema, { io: 'input', target: 'draft-7' });
  const [project, flavor] = [convert(projectSchema), convert(flavorSchema)];
  const properties = mapValues(flavor.properties ?? {}, (part, key) =>
    WITHOUT_TEMPLATES.has(key) ? part : orTemplate(part),
  );
  const defaults = {
    description: (project.properties?.defaults as JsonSchema).description,
    type: 'object',
    properties: Object.fromEntries(Object.entries(properties).filter(([key]) => key !== 'name' && key !== 'without')),
    additionalProperties: false,
  };
  return {
    'imgbuild.schema.json': {
      title: 'An imgbuild project',
      ...project,
      properties: { ...project.properties, defaults },
      definitions,
    },
    'flavor.schema.json': { title: 'A flavor of an imgbuild project', ...flavor, properties, definitions },
    'manifest.schema.json': { title: 'The source pins of an imgbuild project', ...convert(manifestSchema) },
  };
}

/** Also accepts `{{matrix.X}}` in the place of this value, and of each value inside it. */
function orTemplate(part: Part): Part {
  if (typeof part === 'boolean') return part;
  const { description, ...schema } = withTemplatesInside(part);
  const choices = schema.anyOf ?? [schema];
  const takesAnyText = choices.some((each) => [each.type].flat().includes('string') && !each.enum && !each.pattern);
  if (takesAnyText) return { description, ...schema };
  return { description, anyOf: [...choices, { $ref: '#/definitions/template' }] };
}

function withTemplatesInside(schema: JsonSchema): JsonSchema {
  const { properties, additionalProperties, items, anyOf } = schema;
  return {
    ...schema,
    ...(properties && { properties: mapValues(properties, orTemplate) }),
    ...(additionalProperties && { additionalProperties: orTemplate(additionalProperties) }),
    ...(items && !Array.isArray(items) && { items: orTemplate(items) }),
    ...(anyOf && { anyOf: anyOf.map(withTemplatesInside) }),
  };
}
