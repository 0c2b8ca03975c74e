import { readdirSync, readFileSync } from 'node:fs';
import { Ajv } from 'ajv';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { jsonSchemas } from '../../../src/config/project/json-schemas.js';
import { ROOT } from '../../support/cli.js';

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
  ['imgbuild', 'examples/hello/imgbuild.yaml'],
  ['manifest', 'test/fixtures/manifest.yaml'],
  ...readdirSync(`${ROOT}examples/hello/flavors`).map((file) => ['flavor', `examples/hello/flavors/${file}`]),
])('the %s schema accepts %s', (kind, file) => {
  expect(complaints(kind, read(file))).toEqual([]);
});

test('the flavor schema accepts short forms and unquoted values', () => {
  const yaml = 'parent: a\narch: arm64\nrefresh: daily\nargs: { A: 3.12, B: true, C: { arm64: 1 } }';
  expect(complaints('flavor', yaml)).toEqual([]);
});

test.each([
  ['imgbuild', 'timezon: UTC'],
  ['flavor', 'priority: high'],
  ['flavor', 'refresh: hourly'],
  ['manifest', 'a: { mode: svn }'],
])('the %s schema refuses %s', (kind, yaml) => {
  expect(complaints(kind, yaml)).not.toEqual([]);
});
