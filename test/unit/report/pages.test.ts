import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { renderBadges } from '../../../src/report/badges.js';
import { lineChart } from '../../../src/report/dashboard/chart.js';
import { parseNeeds } from '../../../src/report/gate.js';
import { cellFolder } from '../../../src/report/results.js';
import { renderSummary } from '../../../src/report/summary.js';
import { describeMatrix } from '../../../src/config/project/suite.js';
import { build, flavor, sitrep, suite } from './made-up.js';

describe('badges', () => {
  it.each([
    [suite(3, 0), '3/3 passed', 'brightgreen'],
    [suite(2, 1), '2/3 passed', 'yellow'],
    [suite(0, 3), '0/3 passed', 'red'],
    [suite(0, 0, { status: 'failed' }), 'error', 'red'],
    [suite(3, 0, { status: 'failed' }), 'error', 'red'],
    [suite(0, 0, { status: 'blocked' }), 'n/a', 'red'],
    [suite(1, 0, { status: 'cancelled' }), 'n/a', 'red'],
    [suite(0, 0, { status: 'skipped' }), 'n/a', 'lightgrey'],
  ])('say of suite %#: $1 in $2', (tested, message, color) => {
    const badge = renderBadges(sitrep([flavor('jax', { suites: [tested] })])).get('badge-jax-unit-test-amd64.json');
    expect(badge).toStrictEqual({ schemaVersion: 1, label: 'jax amd64 unit', message, color });
  });

  it('have a file each, whatever the names', () => {
    const badges = renderBadges(
      sitrep([
        flavor('a', { suites: [suite(1, 0, { suite: 'b-c' })] }),
        flavor('a-b', { suites: [suite(0, 1, { suite: 'c' })], builds: [build({ arch: 'arm/v7' })] }),
      ]),
    );
    expect(badges.get('badge-a-b-c-test-amd64.json')?.color).toBe('brightgreen');
    expect(badges.get('badge-a-b-c-test-amd64.2.json')?.color).toBe('red');
    expect(badges.get('badge-a-b-build-armv7.json')?.label).toBe('a-b arm/v7 build');
  });
});

describe('the gate', () => {
  it('fails on failed and cancelled jobs, and accepts skipped ones', () => {
    const results = ['success', 'failure', 'cancelled', 'skipped'];
    const jobs = parseNeeds(JSON.stringify(Object.fromEntries(results.map((result, at) => [`j${at}`, { result }]))));
    expect(sitrep([flavor('jax')], { jobs }).problems).toEqual(['job j1 failed', 'job j2 was cancelled']);
  });

  it.each(['', '[]', 'null', '{"a": 1}', '{"a": {"result": "timed_out"}}'])('refuses %j for needs', (text) => {
    expect(() => parseNeeds(text)).toThrow(/--needs/);
  });
});

it('keeps markup in names and messages out of the summary', () => {
  const failing = [{ cell: '', name: '# <img src=x> [a](b) @team', message: '**loud**\n| row |' }];
  const summary = renderSummary(sitrep([flavor('jax', { suites: [suite(0, 1, { failing, reasons: ['1. one'] })] })]));
  expect(summary).toContain('  - 1\\. one\n  - \\# &#60;img src=x&#62; \\[a\\](b) @&#8203;team: \\*\\*loud\\*\\*\n');
});

it('gives different cells different folders, each of one segment', () => {
  const value = fc.string({ unit: fc.constantFrom(...'a/ ,."_'), maxLength: 2 });
  const cell = fc.record({ A: value, B: value }, { requiredKeys: ['A'] }).map(describeMatrix);
  const property = fc.property(fc.uniqueArray(cell, { minLength: 40 }), (cells) => {
    const folders = cells.map(cellFolder);
    expect(new Set(folders).size).toBe(cells.length);
    for (const folder of folders) expect(folder).toMatch(/^A=[\w=,.+-]+$/);
  });
  fc.assert(property, { seed: 7, numRuns: 30 });
});

it('keeps every point of a chart inside its frame', () => {
  const value = fc.tuple(fc.integer({ min: -999, max: 999 }), fc.integer({ min: -12, max: 12 }));
  const property = fc.property(fc.array(value, { minLength: 1 }), (values) => {
    const points = values.map(([digits, power]) => ({ value: digits * 10 ** power }));
    const chart = lineChart({ title: '', format: String, series: [{ name: '', points }] }, points.map(String));
    const heights = [...chart.text.matchAll(/cy="(.*?)"/g)].map(([, y]) => Number(y));
    expect(heights.filter((y) => y >= 8 && y <= 94)).toHaveLength(points.length);
  });
  fc.assert(property, { seed: 7, numRuns: 500 });
});
