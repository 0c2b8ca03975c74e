import { expect, test } from 'vitest';
import { COMMANDS } from '../../../src/cli/commands/index.js';
import { ROOT } from '../../support/cli.js';
import { lostLines } from '../../support/released/fixture.js';
import { listCommands, listExports, listFileKeys } from '../../support/released/interface.js';

test('every released command and flag is still there', () => {
  expect(lostLines('commands.txt', listCommands(COMMANDS))).toEqual([]);
});

test('every released file key takes the values that it took', () => {
  expect(lostLines('file-keys.txt', listFileKeys(ROOT))).toEqual([]);
});

test('every released export keeps its options and the fields of its result', { timeout: 120_000 }, () => {
  expect(lostLines('exports.txt', listExports(ROOT))).toEqual([]);
});
