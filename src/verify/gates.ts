import { isRelative, type Suite } from '../config/project/suite.js';
import type { Gate } from '../config/project/suite-keys.js';
import type { Metrics } from '../catalog/verdicts/verdict.js';

type Metric = Metrics[string][string];

/** The baseline's metrics for a case. Undefined when there is no baseline yet, as before the first promotion. */
export type Baseline = ((name: string) => Metrics[string] | undefined) | undefined;

/** What is out of bounds. A gated metric that is absent is out of bounds too. `ran` are the expected cases that ran. */
export function checkGates(suite: Suite, metrics: Metrics, ran: readonly string[], baseline: Baseline): string[] {
  const gates = Object.entries(suite.metrics);
  if (gates.length === 0) return [];
  const names = new Set([...Object.keys(metrics), ...ran]);
  if (names.size === 0) return ['there is no <case>_metrics.json to check'];
  return [...names].flatMap((name) =>
    gates.flatMap(([metric, gate]) => {
      const value = metrics[name]?.[metric];
      const expected = baseline && isRelative(gate) ? baseline(name)?.[metric] : undefined;
      // A case that is new since the verified image has nothing to be compared with.
      const lacksBaseline = isRelative(gate) && expected === undefined && suite.baseline !== 'verified';
      const fault =
        value === undefined
          ? 'is missing'
          : lacksBaseline
            ? 'is not in the baseline'
            : checkGate(gate, value, expected);
      return fault === undefined ? [] : [`${name}: ${metric} ${fault}`];
    }),
  );
}

function checkGate(gate: Gate, metric: Metric, baseline: Metric | undefined): string | undefined {
  const values = [metric].flat();
  if (values.length === 0) return 'is empty';
  if (Array.isArray(baseline) && baseline.length !== values.length)
    return `has ${values.length} values, and the baseline ${baseline.length}`;
  for (const [index, value] of values.entries()) {
    const is = `${values.length > 1 ? `at index ${index} ` : ''}is ${value ?? 'not a number'}`;
    if (value === null) return is;
    if (value < (gate.min ?? -Infinity)) return `${is}, below the minimum of ${gate.min ?? ''}`;
    if (value > (gate.max ?? Infinity)) return `${is}, above the maximum of ${gate.max ?? ''}`;
    const expected = Array.isArray(baseline) ? baseline[index] : baseline;
    if (expected === null) return `${is}, and the baseline is not a number`;
    if (expected === undefined) continue;
    const allowed = Math.min(
      gate.within ?? Infinity,
      (value > expected ? gate.maxIncrease : gate.maxDecrease) ?? Infinity,
    );
    // The margin keeps a value that is exactly on its bound inside it.
    if (Math.abs(value - expected) > allowed * Math.abs(expected) * (1 + 1e-9)) {
      return `${is}, more than ${Number((allowed * 100).toPrecision(6))}% ${value > expected ? 'above' : 'below'} the baseline of ${expected}`;
    }
  }
  return undefined;
}
