import { afterAll, beforeAll, test } from 'vitest';
import { SCENARIOS } from '../e2e/reuse/changes.js';
import { compareWithBuildKit } from '../e2e/reuse/differential.js';
import { pushBase } from '../support/family.js';
import { startRegistry, type Registry } from '../support/registry.js';

// For a longer search: DIFFERENTIAL_ROUNDS=50 DIFFERENTIAL_SEED=7
const ROUNDS = Number(process.env.DIFFERENTIAL_ROUNDS ?? 2);
const SEED = process.env.DIFFERENTIAL_SEED ?? '1';

let registry: Registry;
let base: string;
beforeAll(async () => {
  registry = await startRegistry();
  base = await pushBase(registry.host);
});
afterAll(() => registry.stop());

test.concurrent.for(Object.keys(SCENARIOS))(
  'imgbuild gives the image that plain buildx gives: %s',
  { timeout: 300_000 + ROUNDS * 30_000 },
  (name) => compareWithBuildKit(name, base, ROUNDS, SEED),
);
