import { cpSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { Github } from '../../../src/adapters/github/api.js';
import { runContext } from '../../../src/base/events.js';
import { repositoriesAt, familyFiles } from '../../support/family.js';
import { startGithub } from '../../support/github.js';
import { pushImage } from '../../support/images.js';
import { attach } from '../../support/project-fixture.js';
import { Folder } from '../../support/project.js';
import { registryError, startProxy, type ProxyOptions } from '../../support/proxy.js';
import { startRegistry, type Registry } from '../../support/registry.js';
import { Archive, daysAgo, prune, RETENTION } from '../prune/archive.js';
import { client, failureOf } from './harness.js';

let registry: Registry;
const SIZES = [1, 2, 7, 100, 1000, 1030];
const names = (count: number) => Array.from({ length: count }, (_, index) => `t${String(index).padStart(4, '0')}`);

/** Copies a tag in the registry's own files, which is much faster than a request for each. */
function copyTag(repository: string, tag: string, copies: string[]): void {
  const tags = join(registry.dataDir, 'docker/registry/v2/repositories', repository, '_manifests/tags');
  for (const name of copies) cpSync(join(tags, tag, 'current/link'), join(tags, name, 'current/link'));
}

async function through(behaviour: ProxyOptions) {
  const proxy = await startProxy(registry.host, behaviour);
  onTestFinished(() => proxy.stop());
  const { open } = client();
  return { proxy, open: (name: string | number) => open(`${proxy.host}/r${name}`) };
}

beforeAll(async () => void (registry = await startRegistry()));
afterAll(() => registry.stop());

let filled: Promise<unknown> | undefined;
const fill = () =>
  (filled ??= Promise.all(
    SIZES.map(async (size) => {
      await pushImage(client().open(`${registry.host}/r${size}`), { tag: 't0000' });
      copyTag(`r${size}`, 't0000', names(size).slice(1));
    }),
  ));

test.each<[string, ProxyOptions['tagPaging'], number[]]>([
  ['has no pages', undefined, SIZES],
  ['sends full pages with no Link header', {}, SIZES],
  ['starts again after the last tag', { last: 'wrap' }, SIZES],
  ['repeats the tag that was named', { last: 'inclusive', cap: 100 }, SIZES],
  ['sends fewer tags than were asked for', { cap: 100 }, SIZES],
  ['sends two tags a page', { cap: 2, last: 'wrap' }, [1, 2, 7]],
  ['sends one tag a page', { cap: 1, last: 'wrap' }, [1, 2, 7]],
  ['ignores "last", but sends as many as are asked for', { last: 'ignore' }, [1, 2, 7, 1030]],
  ['refuses "last", and sends Link headers', { last: 'refuse', cap: 1000, link: true }, SIZES],
])('all tags are listed from a registry that %s', async (_, tagPaging, sizes) => {
  await fill();
  for (const size of sizes) {
    const { open } = await through({ tagPaging });
    expect(await open(size).tags.list()).toEqual(names(size));
  }
});

test.each([[{ last: 'ignore', cap: 1000 }], [{ last: 'ignore', cap: 100 }], [{ last: 'refuse', cap: 1000 }]] as const)(
  'a list that is cut off for good is an error: %j',
  async (tagPaging) => {
    await fill();
    const { open } = await through({ tagPaging });
    expect((await failureOf(open(1030).tags.list())).code).toBe('listing-incomplete');
  },
);

test('a full page from a registry that ignores all paging is not good enough for a delete', async () => {
  await fill();
  const { open } = await through({});
  expect((await failureOf(open(1000).listTags())).code).toBe('listing-incomplete');
  expect(await open(1030).listTags()).toHaveLength(1030);
  // The longer list shows that 1,000 is no limit, so a prune can delete its way past that number.
  expect(await open(1000).listTags()).toHaveLength(1000);
});

test.each([undefined, {}])('proving the end takes one request, and none for a shorter list: %j', async (tagPaging) => {
  await fill();
  const { proxy, open } = await through({ tagPaging });
  await open(100).tags.list();
  await open(7).tags.list();
  expect(proxy.requests({ kind: 'tags' })).toHaveLength(3);
});

test('prune keeps a version beyond the first page that shares the digest of an expired nightly', async () => {
  const { proxy } = await through({ tagPaging: { cap: 50 } });
  const store = client().open(`${registry.host}/pruned/final`);
  const archive = new Archive(store);
  const shared = await archive.release(`jax-${daysAgo(90)}`, 'jax', 'old');
  await archive.release('v1.0.0', 'jax', 'old');
  for (const days of [80, 2, 1]) await archive.release(`jax-${daysAgo(days)}`, 'jax', days);
  copyTag('pruned/final', `jax-${daysAgo(1)}`, names(60));
  const settings = { repositories: repositoriesAt(`${proxy.host}/pruned`), retention: RETENTION };
  using project = new Folder(familyFiles({ jax: {} }, 'scratch', settings));
  await prune(project);
  expect((await store.resolve('v1.0.0'))?.digest).toBe(shared);
  expect(await store.resolve(`jax-${daysAgo(80)}`)).toBeUndefined();
});

test("an unknown subject does not hide another's referrers", async () => {
  const { proxy, open } = await through({ referrers: true });
  const { root } = await pushImage(open('eferrers'));
  const sbom = await attach(open('eferrers'), root);
  const store = client().open(`${proxy.host}/referrers`);
  proxy.fail({ kind: 'referrers' }, registryError(404, 'MANIFEST_UNKNOWN', 'no such subject'));
  await store.referrers.list(`sha256:${'0'.repeat(64)}`);
  expect((await store.referrers.list(root.descriptor.digest)).map(({ bytes }) => bytes)).toEqual([sbom.bytes]);
});

test("a full page from GitHub with no Link header is not the list's end", async () => {
  const github = await startGithub();
  onTestFinished(() => github.stop());
  github.pageSize = 100;
  github.route = () => [200, names(230)];
  expect(await new Github(runContext({ env: github.env })).list('/versions')).toEqual(names(230));
});
