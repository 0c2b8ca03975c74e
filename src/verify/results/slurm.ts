import { parseObject } from '../../oci/parse-manifest.js';
import type { Metrics, TestCase } from '../../catalog/verdicts/verdict.js';
import { withoutNonFinite } from './pytest.js';

/** `<case>-status.json`. Slurm's code is `status:signal`, and a job that was killed shows `0:9`. */
export function readStatus(name: string, text: string): TestCase {
  const fields = new Map(
    Object.entries(objectIn(text)).map(([key, value]) => [key.toLowerCase().replace('_', ''), value]),
  );
  const [state, code] = ['state', 'exitcode'].map((key) => {
    const value = fields.get(key);
    if (typeof value === 'string' || typeof value === 'number') return String(value).trim();
    throw new Error(`it has no ${key}`);
  });
  if (state?.toUpperCase() === 'COMPLETED' && /^0+(:0+)?$/.test(code ?? '')) return { name, status: 'passed' };
  return { name, status: 'failed', message: `state ${state ?? ''}, exit code ${code ?? ''}` };
}

/** `<case>_metrics.json`: its numbers and lists of numbers. */
export function readMetrics(text: string): Metrics[string] {
  return numbersIn(objectIn(text));
}

export function numbersIn(object: Readonly<Record<string, unknown>>): Metrics[string] {
  const toNumber = (value: unknown): number | null | undefined => {
    const number = typeof value === 'string' && /^\s*[-+]?[\d.]+(e[-+]?\d+)?\s*$/i.test(value) ? Number(value) : value;
    return typeof number === 'number' ? (Number.isFinite(number) ? number : null) : number === null ? null : undefined;
  };
  const entries = Object.entries(object).flatMap(([name, value]): [string, Metrics[string][string]][] => {
    const numbers = [value].flat().map(toNumber);
    if (!numbers.every((number) => number !== undefined)) return [];
    return [[name, Array.isArray(value) ? numbers : (numbers[0] ?? null)]];
  });
  return Object.fromEntries(entries);
}

export function objectIn(text: string): Record<string, unknown> {
  const object = parseObject(withoutNonFinite(text));
  if (object) return object;
  throw new Error('it is not a JSON object');
}
