import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, mkdtempSync, rmSync, utimesSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { build } from 'esbuild';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { pushImage } from '../../support/images.js';
import { client, expectWhole, scratch } from './harness.js';

const run = promisify(execFile);
const home = mkdtempSync(join(tmpdir(), 'imgbuild-writer-'));
const writer = join(home, 'writer.mjs');
const write = (layout: string, prefix: string, count: number) =>
  run(process.execPath, [writer, layout, prefix, `${count}`]);

beforeAll(() =>
  build({
    entryPoints: [fileURLToPath(new URL('layout-writer.ts', import.meta.url))],
    outfile: writer,
    bundle: true,
    platform: 'node',
    format: 'esm',
    banner: { js: "const require = (await import('node:module')).createRequire(import.meta.url);" },
  }),
);
afterAll(() => rmSync(home, { recursive: true, force: true }));

/** Leaves the lock as a process would that was killed a minute ago. */
function abandonLock(layout: string): void {
  const [lock, then] = [join(layout, 'index.json.lock'), new Date(Date.now() - 60_000)];
  mkdirSync(lock, { recursive: true });
  utimesSync(lock, then, then);
}

it('processes that write one layout at once lose no tag, also when they find an abandoned lock', async () => {
  const layout = scratch();
  abandonLock(layout);
  await Promise.all(['a', 'b', 'c', 'd'].map((prefix) => write(layout, prefix, 10)));
  const store = client().open(`oci:${layout}`);
  const tags = await store.listTags();
  expect(tags).toHaveLength(40);
  for (const tag of tags) await expectWhole(store, tag);
});

it('a lock that is dated in the future is taken over, but not while its holder renews it', async () => {
  const [abandoned, held] = [scratch(), scratch()];
  const tomorrow = (file: string): void => utimesSync(file, new Date(), new Date(Date.now() + 86_400_000));
  const heldLock = join(held, 'index.json.lock');
  for (const lock of [heldLock, join(abandoned, 'index.json.lock'), join(abandoned, 'index.json.lock.lock')]) {
    mkdirSync(lock, { recursive: true });
    tomorrow(lock);
  }
  const renewal = setInterval(() => tomorrow(heldLock), 200);
  onTestFinished(() => clearInterval(renewal));
  const waiting = pushImage(client().open(`oci:${held}`), { tag: 'late' });

  await Promise.all(['a', 'b'].map((prefix) => write(abandoned, prefix, 2)));
  expect(await client().open(`oci:${abandoned}`).listTags()).toHaveLength(4);
  expect(existsSync(join(held, 'index.json'))).toBe(false);
  clearInterval(renewal);
  rmSync(heldLock, { recursive: true });
  await waiting;
  await expectWhole(client().open(`oci:${held}`), 'late');
});

it('a killed writer leaves every tag whole, and the next one carries on', async () => {
  const layout = scratch();
  for (const delay of [0, 3, 7, 12]) {
    const child = spawn(process.execPath, [writer, layout, `killed${delay}`, '1000'], {
      stdio: ['ignore', 'pipe', 'inherit'],
    });
    onTestFinished(() => void child.kill('SIGKILL'));
    const closed = once(child, 'close');
    const reported: string[] = [];
    await once(
      createInterface({ input: child.stdout }).on('line', (tag) => reported.push(tag)),
      'line',
    );
    await setTimeout(delay);
    child.kill('SIGKILL');
    await closed;

    const store = client().open(`oci:${layout}`);
    const tags = await store.listTags();
    expect(tags).toEqual(expect.arrayContaining(reported));
    for (const tag of tags) await expectWhole(store, tag);
    abandonLock(layout);
  }
  await write(layout, 'last', 1);
  await run('skopeo', ['--insecure-policy', 'copy', `oci:${layout}:last-0`, `dir:${scratch()}`]);
});
