import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { CLI, imgbuild, ROOT } from '../../support/cli.js';
import { FIXTURE, lostLines } from '../../support/released/fixture.js';
import { listReplies } from '../../support/released/replies.js';

test('every released command ends with the same exit code, and prints every JSON field that it printed', async () => {
  expect(lostLines('replies.txt', await listReplies(CLI))).toEqual([]);
});

test.for(['-V', '--version'])('%s prints the version', async (flag) => {
  const { version } = JSON.parse(readFileSync(`${ROOT}package.json`, 'utf8'));
  expect(await imgbuild([flag])).toMatchObject({ code: 0, stdout: `${version}\n` });
});

test('the built library has every released function', async () => {
  const library = await import(`${ROOT}dist/index.js`);
  const names = readFileSync(`${FIXTURE}/exports.txt`, 'utf8').match(/^\w+(?= is a value$)/gm)!;
  expect(names.filter((name) => typeof library[name] !== 'function')).toEqual([]);
});
