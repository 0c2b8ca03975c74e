import { readdirSync, utimesSync } from 'node:fs';
import { basename } from 'node:path';
import { expect, test } from 'vitest';
import { inTemporaryFolder, removeAbandoned } from '../../../src/base/files/temporary.js';
import { Folder } from '../../support/project.js';

test('a folder is removed only if its command is known to be dead, or has not renewed it for a day', async () => {
  using parent = new Folder();
  await inTemporaryFolder(async (folder) => {
    const own = basename(folder);
    const noProcess = 99_999_999;
    const elsewhere = `imgbuild-${'0'.repeat(12)}-${noProcess}`;
    const cases = [
      { name: own, hours: 100, stays: true },
      { name: own.replace(`-${process.pid}-`, `-${noProcess}-`), hours: 0, stays: false },
      { name: `${elsewhere}-recent`, hours: 23, stays: true },
      { name: `${elsewhere}-silent`, hours: 25, stays: false },
      { name: 'imgbuild-recent', hours: 23, stays: true },
      { name: 'imgbuild-silent', hours: 25, stays: false },
      { name: 'notes', hours: 100, stays: true },
    ];
    for (const { name, hours } of cases) {
      parent.write({ [`${name}/file`]: '' });
      const time = new Date(Date.now() - hours * 3_600_000);
      utimesSync(parent.file(name), time, time);
    }
    await removeAbandoned(parent.path);
    expect(readdirSync(parent.path).sort()).toEqual(cases.flatMap(({ name, stays }) => (stays ? [name] : [])).sort());
  }, parent.path);
});
