import { readdirSync, readFileSync } from 'node:fs';
import { Ajv } from 'ajv';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { jsonSchemas } from '../../../src/config/project/json-schemas.js';
import { ROOT } from '../../support/cli.js';
import { blocksOf } from '../../support/docs.js';

const read = (file: string): string => readFileSync(ROOT + file, 'utf8');

function complaints(kind: string, yaml: string): unknown[] {
  const validate = new Ajv({ allowUnionTypes: true }).compile(JSON.parse(read(`docs/schemas/${kind}.schema.json`)));
  return validate(parse(yaml)) ? [] : (validate.errors ?? []);
}

test.each(Object.entries(jsonSchemas()))(
  '%s is what `node scripts/build.js --quick --schemas` writes',
  (name, schema) => {
    expect(JSON.parse(read(`docs/schemas/${name}`))).toEqual(schema);
  },
);

test.each([
  ['manifest', 'test/fixtures/manifest.yaml'],
  ...['examples/hello', 'examples/variants'].flatMap((example) => [
    ['imgbuild', `${example}/imgbuild.yaml`],
    ...readdirSync(`${ROOT}${example}/flavors`).map((file) => ['flavor', `${example}/flavors/${file}`]),
  ]),
])('the %s schema accepts %s', (kind, file) => {
  expect(complaints(kind, read(file))).toEqual([]);
});

test('the flavor schema accepts short forms and unquoted values', () => {
  const yaml = 'parent: a\narch: arm64\nrefresh: daily\nargs: { A: 3.12, B: true, C: { arm64: 1 } }';
  expect(complaints('flavor', yaml)).toEqual([]);
});

test('the schemas accept a template in the place of any value', () => {
  const t = "'{{matrix.os.x}}'";
  const keys = `{ priority: ${t}, arch: ${t}, refresh: { final: ${t} }, secrets: ${t}, tests: { a: { shards: ${t} } } }`;
  expect(complaints('flavor', keys)).toEqual([]);
  expect(complaints('imgbuild', `defaults: ${keys}`)).toEqual([]);
  expect(blocksOf('docs/variants.md', 'yaml').flatMap((block) => complaints('flavor', block))).toEqual([]);
});

test.each([
  ['imgbuild', 'defaults: { priorty: 1 }'],
  ['imgbuild', 'timezon: UTC'],
  ['flavor', 'priority: high'],
  ['flavor', 'refresh: hourly'],
  ['manifest', 'a: { mode: svn }'],
])('the %s schema refuses %s', (kind, yaml) => {
  expect(complaints(kind, yaml)).not.toEqual([]);
});
