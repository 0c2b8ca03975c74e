import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { startGithub } from '../../support/github.js';
import { pushIndex } from '../../support/images.js';
import { registryError, startProxy, type ProxyRequest } from '../../support/proxy.js';
import { startRegistry, type Registry } from '../../support/registry.js';
import { ProjectFixture } from '../../support/project-fixture.js';
import { Archive, daysAgo, prune, RETENTION } from './archive.js';

let registry: Registry;
beforeAll(async () => void (registry = await startRegistry()));
afterAll(() => registry.stop());

const [ALONE, SHARED, INNER] = [50, 40, 35].map((age) => `jax-${daysAgo(age)}`) as [string, string, string];

const isWriteBesidesLease = ({ isWrite, method, repository }: ProxyRequest) =>
  isWrite && (method === 'DELETE' || !repository?.endsWith('/staging'));

/** One expired tag has its index to itself, one shares it with `jax`, and one is the only tag of an index that `bundle` names. */
async function setUp() {
  const fixture = new ProjectFixture(registry, await startProxy(registry.host)).configure({
    retention: { ...RETENTION, keepLast: 0 },
  });
  onTestFinished(() => fixture.proxy.stop().then(() => fixture.folder.remove()));
  const final = fixture.open('final');
  const archive = new Archive(final);
  await archive.release(ALONE, 'jax', 'old', 'new');
  for (const tag of [SHARED, 'jax']) await archive.release(tag, 'jax', 'new');
  const inner = (await final.getManifest(await archive.release(INNER, 'jax', 'inner')))!;
  await pushIndex(final, [{ entries: [inner.descriptor] } as any], { tag: 'bundle' });
  /** distribution 2.8 cannot do this through its API. */
  const untag = (tag: string) =>
    rmSync(`${registry.dataDir}/docker/registry/v2/repositories/${fixture.path}/final/_manifests/tags/${tag}`, {
      recursive: true,
      force: true,
    });
  const outcome = async () => {
    const { ok, repositories } = await prune(fixture.folder);
    const left = Object.keys(await fixture.wholeTags()).sort();
    expect([ok, left.filter((tag) => tag.startsWith('jax-'))]).toEqual([
      true,
      repositories[0]!.stuck.map(({ tag }) => tag).sort(),
    ]);
    return left;
  };
  return { fixture, final, untag, outcome };
}

test('a registry that deletes tags loses the shared one too', async () => {
  const { fixture, untag, outcome } = await setUp();
  fixture.proxy.configure({
    before: ({ method, tag }) => (method === 'DELETE' && tag ? (untag(tag), { status: 202 }) : undefined),
  });
  expect(await outcome()).toEqual(['bundle', 'jax', INNER]);
});

test('a registry that takes the whole manifest with a tag costs no kept tag', async () => {
  const { fixture, final, outcome } = await setUp();
  fixture.proxy.configure({
    before: async ({ method, tag }) => {
      if (method !== 'DELETE' || !tag) return;
      const held = await final.resolve(tag);
      if (held) await final.deleteManifest(held.digest);
      return { status: held ? 202 : 404 };
    },
  });
  expect(await outcome()).toEqual(['bundle', 'jax', SHARED, INNER]);
});

test('a registry with deleting turned off keeps everything, and prune says so', async () => {
  const { fixture, outcome } = await setUp();
  fixture.proxy.fail(
    { method: 'DELETE' },
    registryError(405, 'UNSUPPORTED', 'The operation is unsupported.'),
    Infinity,
  );
  expect(await outcome()).toEqual(['bundle', 'jax', ALONE, SHARED, INNER]);
});

test('ECR is pruned through BatchDeleteImage, which would delete a kept image with its last tag', async () => {
  const { fixture, final, untag, outcome } = await setUp();
  const server = createServer(async (request, response) => {
    const { imageIds = [] } = (await json(request)) as any;
    for (const { imageTag, imageDigest } of imageIds) {
      const tags = await fixture.tags();
      const isLast = Object.values(tags).filter((digest) => digest === tags[imageTag]).length === 1;
      if (imageDigest || isLast) await final.deleteManifest(imageDigest ?? tags[imageTag]);
      else untag(imageTag);
    }
    response
      .writeHead(200, { 'content-type': 'application/x-amz-json-1.1' })
      .end(JSON.stringify({ imageIds, failures: [] }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const endpoint = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  Object.assign(fixture.folder.env!, {
    IMGBUILD_ECR_HOSTS: fixture.proxy.host,
    AWS_ENDPOINT_URL_ECR: endpoint,
    AWS_ACCESS_KEY_ID: 'testing',
    AWS_SECRET_ACCESS_KEY: 'testing',
  });
  expect(await outcome()).toEqual(['bundle', 'jax', INNER]);
  expect(fixture.proxy.requests(isWriteBesidesLease)).toEqual([]);
});

test('Docker Hub forbids deleting a tagged digest, so the tags stay whole and prune says why', async () => {
  const { fixture, outcome } = await setUp();
  fixture.proxy.configure({
    before: ({ method, tag }) => (method !== 'DELETE' ? undefined : tag ? 405 : registryError(403, 'DENIED', 'in use')),
  });
  expect(await outcome()).toEqual(['bundle', 'jax', ALONE, SHARED, INNER]);
  const { repositories } = await prune(fixture.folder);
  expect(repositories[0]!.stuck).toContainEqual({ tag: ALONE, reason: expect.stringContaining('forbids deleting') });
});

test('Docker Hub may forbid deleting a tag too, which is no fault of the login', async () => {
  const { fixture, outcome } = await setUp();
  fixture.proxy.configure({ countsPulls: true });
  fixture.proxy.fail({ method: 'DELETE' }, registryError(403, 'DENIED', 'no'), Infinity);
  expect(await outcome()).toEqual(['bundle', 'jax', ALONE, SHARED, INNER]);
});

test('a registry that answers 404 to every DELETE keeps everything, and prune says so', async () => {
  const { fixture, outcome } = await setUp();
  fixture.proxy.fail({ method: 'DELETE' }, { status: 404 }, Infinity);
  expect((await outcome()).filter((tag) => tag.startsWith('jax-'))).toEqual([ALONE, SHARED, INNER]);
});

test('a login that may not delete at all fails the prune', async () => {
  const { fixture } = await setUp();
  fixture.proxy.fail({ method: 'DELETE' }, registryError(403, 'DENIED', 'no'), Infinity);
  expect((await prune(fixture.folder)).ok).toBe(false);
});

test('Docker Hub counts each GET of a manifest as a pull, so none is repeated once it has said so', async () => {
  const { fixture, outcome } = await setUp();
  // Staging is read first, and its answer shows the quota.
  await fixture.push({ tag: 'other' });
  fixture.proxy.configure({ countsPulls: true });
  expect(await outcome()).toEqual(['bundle', 'jax', SHARED, INNER]);
  const pulls = fixture.proxy.requests({ method: 'GET', kind: 'manifest', status: 200 }).map((each) => each.reference);
  // Four indexes and five images, and the tag in staging. The lease costs none.
  expect([pulls.length, new Set(pulls).size]).toEqual([10, 10]);
});

/** Serves the final repository as a package. `calls.left` is what remains of the hourly limit. */
async function asGhcr(fixture: ProjectFixture, calls = { left: Infinity }): Promise<string[]> {
  const github = await startGithub();
  onTestFinished(() => github.stop());
  const roots = Object.values(await fixture.tags());
  const children = await Promise.all(
    roots.map(async (digest) => (await fixture.manifest(digest)).manifests.map((entry: any) => entry.digest)),
  );
  const versions = [...new Set([...roots, ...children.flat()])].map((name, id) => ({ id, name }));
  const prefix = `/users/test/packages/container/${encodeURIComponent(`${fixture.path.slice('test/'.length)}/final`)}/versions`;
  const deleted: string[] = [];
  github.route = async (method, { pathname }) => {
    if (calls.left === 0) return [403, { message: 'API rate limit exceeded' }, { 'x-ratelimit-remaining': '0' }];
    const headers = calls.left === Infinity ? undefined : { 'x-ratelimit-remaining': String(--calls.left) };
    if (!pathname.startsWith(prefix)) return [404, {}, headers];
    if (pathname === prefix) return [200, versions, headers];
    const { name } = versions[Number(pathname.slice(prefix.length + 1))]!;
    const tags = Object.entries(await fixture.tags()).flatMap(([tag, digest]) => (digest === name ? [tag] : []));
    if (method === 'GET') return [200, { metadata: { container: { tags } } }, headers];
    deleted.push(name);
    await fixture.open('final').deleteManifest(name);
    return [204, undefined, headers];
  };
  Object.assign(fixture.folder.env!, github.env, { IMGBUILD_GHCR_HOSTS: fixture.proxy.host });
  return deleted;
}

test("GHCR is pruned through the packages API, whose untagged versions include kept images' platforms", async () => {
  const { fixture, outcome } = await setUp();
  const deleted = await asGhcr(fixture);
  expect(await outcome()).toEqual(['bundle', 'jax', SHARED, INNER]);
  expect([deleted.length, fixture.proxy.requests(isWriteBesidesLease)]).toEqual([2, []]);
});

test("GHCR's hourly limit stops a prune between whole releases, with calls left for the report", async () => {
  const { fixture, final, outcome } = await setUp();
  const archive = new Archive(final);
  for (const age of [60, 61, 62]) await archive.release(`jax-${daysAgo(age)}`, 'jax', age);
  const calls = { left: 0 };
  const deleted = await asGhcr(fixture, calls);
  expect([(await outcome()).length, deleted]).toEqual([8, []]);

  // Listing takes 10 calls, and a release up to 6.
  calls.left = 119;
  expect((await outcome()).length).toBe(7);
  expect(calls.left).toBeGreaterThanOrEqual(100);

  calls.left = 1000;
  expect(await outcome()).toEqual(['bundle', 'jax', SHARED, INNER]);
  // No image was left behind without its index.
  expect(deleted.length).toBe(2 + 3 * 3);
});
