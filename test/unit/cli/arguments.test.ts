import { Command } from 'commander';
import { expect, test } from 'vitest';
import { withListsClosed } from '../../../src/cli/arguments.js';
import { COMMANDS } from '../../../src/cli/commands/index.js';
import { Transfers } from '../../../src/cli/transfers.js';

test.each([
  ['flavor jax --arch amd64 aarch64', 'flavor jax --arch=amd64,aarch64'],
  ['flavor --arch amd64,arm64 jax t5x', 'flavor --arch=amd64,arm64 jax t5x'],
  ['flavor --arch --all', 'flavor --arch --all'],
  ['-C verify verify --suite a b jax --force', '-C verify verify jax --suite a b --force'],
  ['verify --all --suite a b', 'verify --all --suite a b'],
  ['verify jax --suite a b', 'verify jax --suite a b'],
  ['verify --force jax --suite a b', 'verify --force jax --suite a b'],
  ['verify --image x --suite a jax', 'verify jax --image x --suite a'],
  ['publish --source a b --target c', 'publish --source a b --target c'],
])('"%s" is read as "%s"', (typed, meant) => {
  const program = new Command();
  for (const register of COMMANDS) register(program, async () => undefined);
  expect(withListsClosed(typed.split(' '), program).join(' ')).toBe(meant);
});

test('copies are summed up with a rate, also when one starts over', () => {
  const transfers = new Transfers();
  const note = (digest: string, bytes: number) =>
    transfers.note({ type: 'transfer', repository: 'r', digest, bytes, total: 1e9 });
  for (const [digest, bytes] of [
    ['a', 9e8],
    ['b', 1e9],
    ['a', 2e8],
  ] as const)
    note(digest, bytes);
  expect(transfers.describe()).toMatch(/^copying 1\.2 GB of 2\.0 GB, [\d.]+ [kMG]?B\/s$/);
  note('a', 1e9);
  expect(transfers.describe()).toBe('');
});
