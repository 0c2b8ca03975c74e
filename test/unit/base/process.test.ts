import { expect, test } from 'vitest';
import { runContext } from '../../../src/base/events.js';
import { runProgram } from '../../../src/base/process.js';

test('a program is over when it exits, also if it leaves another running that holds its output', async () => {
  const lines: string[] = [];
  const { exitCode } = await runProgram('sh', ['-c', 'sleep 100 & echo $!; exit 3'], {
    ...runContext(),
    onLine: (line) => lines.push(line),
  });
  expect([exitCode, process.kill(Number(lines[0]))]).toEqual([3, true]);
});
