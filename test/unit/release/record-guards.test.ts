import { expect, test } from 'vitest';
import type { Flavor } from '../../../src/config/project/project.js';
import { checkRecords } from '../../../src/release/publish/record-guards.js';
import type { BuildRecord } from '../../../src/run/records/record.js';

const flavor = (source: string, siblings = {}) => ({ sources: [{ name: source }], siblings }) as unknown as Flavor;
const app = flavor('app', { tools: flavor('tool') });
const record = (arch: string, pins: object) =>
  [
    arch,
    { arch, pins, status: 'built', order: 1, date: '2026-01-01', overrides: [] } as unknown as BuildRecord,
  ] as const;

test.each([
  ["only one reads the sibling's source", { app: 'a' }, []],
  ["they read different commits of the sibling's source", { app: 'a', tool: 'b' }, ['mixed-inputs']],
  ["one lacks the flavor's own source", { tool: 'a' }, ['mixed-inputs']],
])('two architectures, where %s', (_, pins, codes) => {
  const records = new Map([record('amd64', { app: 'a', tool: 'a' }), record('arm64', pins)]);
  expect(checkRecords(app, records, {}).refusals.map(({ code }) => code)).toEqual(codes);
});
