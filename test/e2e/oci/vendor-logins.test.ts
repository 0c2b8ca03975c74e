import { describe, expect, it } from 'vitest';
import { Ecr } from '../../../src/adapters/ecr/ecr.js';
import { Github } from '../../../src/adapters/github/api.js';
import { Registries } from '../../../src/adapters/registries.js';
import { runContext, type ImgbuildEvent } from '../../../src/base/events.js';
import { parseRepository } from '../../../src/base/names/reference.js';
import { readBlob, writeBlob } from '../../../src/oci/content.js';
import { copyContent } from '../../../src/oci/copy.js';
import { familyFiles, repositoriesAt } from '../../support/family.js';
import { noise, pushImage } from '../../support/images.js';
import { ARCHS, outcomes, useProjectFixtures, type ProjectFixture } from '../../support/project-fixture.js';
import { registryError, type Proxy, type ProxyOptions } from '../../support/proxy.js';
import { PASSING, ReleaseFixture } from '../../support/release-fixture.js';
import { jsonAnswer } from '../../support/proxy/request.js';
import { client, expectWhole, failureOf, MIB, useRegistry } from './harness.js';

const fixture = useRegistry();
const newProject = useProjectFixtures();
const login = { user: 'ci', password: 'kept-secret' };
const entry = ({ user, password } = login) => ({ auth: btoa(`${user}:${password}`) });
const loggedIn = (host: string) => ({ DOCKER_AUTH_CONFIG: JSON.stringify({ auths: { [host]: entry() } }) });
const scopesAsked = (proxy: Proxy) => proxy.requests({ kind: 'token' }).map(({ url }) => url.searchParams.get('scope'));

/** A family of one image that the engine builds, with the login in Podman's file alone. */
function buildWithPodmanLogin(project: ProjectFixture, key = project.proxy.host): void {
  const repositories = repositoriesAt(`${project.proxy.host}/${project.path}`);
  project.folder.write({
    ...familyFiles({ base: {} }, 'scratch', { repositories, arch: ['amd64'] }),
    'auth.json': JSON.stringify({ auths: { [key]: entry() } }),
  });
  // The engine's own client folder holds the buildx plugin, and no login.
  project.folder.env = { REGISTRY_AUTH_FILE: project.folder.file('auth.json') };
}

/** A client for a vendor's host name. Every request for it ends at the test's proxy. */
async function posingAs(host: string, behaviour: ProxyOptions, env = {}) {
  const { proxy, path } = await fixture(behaviour);
  const hosts = { [host]: { plainHttp: true } };
  const { open } = client({ hosts, env: { HTTP_PROXY: proxy.forwardUrl, HTTPS_PROXY: proxy.forwardUrl, ...env } });
  return { proxy, store: open(`${host}/${path}`) };
}

describe('Quay', () => {
  it('answers 400 to the scope "delete", and is asked without it from then on', async () => {
    const { proxy, name, path, direct } = await fixture();
    proxy.configure({ tokens: { login, quay: [path] } });
    const images = [await pushImage(direct, { layers: ['a'] }), await pushImage(direct, { layers: ['b'] })];
    const store = client({ env: loggedIn(proxy.host) }).open(name);
    for (const { digest } of images) {
      expect(await store.deleteManifest(digest)).toBe(true);
      expect(await direct.resolve(digest)).toBeUndefined();
      proxy.expireTokens();
    }
    expect(proxy.requests({ kind: 'token', status: 400 })).toHaveLength(1);
  });

  it('answers 401 for repositories that a push would create, and a first run creates only those that it writes', async () => {
    const quay: string[] = [];
    const project = await newProject({ tokens: { login, quay } });
    buildWithPodmanLogin(project);
    const plan = await project.folder.imgbuild('plan');
    expect([plan.stdout + plan.stderr, quay]).toEqual([expect.stringContaining('does not exist yet'), []]);

    expect((await project.folder.json('flavor base')).images).toMatchObject([{ status: 'built' }]);
    await project.publish({ dryRun: true });
    expect(quay).toEqual([`${project.path}/staging`]);
    expect(outcomes(await project.publish())).toEqual({ base: 'published' });
    expect(quay).toEqual([`${project.path}/staging`, `${project.path}/final`]);
  });

  it('creates the mock repositories in a first mock run, and no real one', async () => {
    const quay: string[] = [];
    const project = await newProject({ tokens: { login, quay } });
    buildWithPodmanLogin(project);
    const { code, stderr } = await project.folder.imgbuild('run');
    expect(code, stderr).toBe(0);
    expect(quay).toEqual([`${project.path}/mock-staging`, `${project.path}/mock-final`]);
  });

  it('creates no repository for a publish whose date is refused', async () => {
    const quay: string[] = [];
    const project = await newProject({ tokens: { login, quay } });
    // The first requests leave while those for the other flavors are set up.
    const names = Array.from({ length: 20 }, (_, index) => `flavor${index}`);
    project.configure({}, Object.fromEntries(names.map((name, priority) => [name, { priority }])));
    const ref = project.ref(await project.push());
    for (const name of names) for (const arch of ARCHS) project.record(name, arch, { date: '2999-01-01', ref });
    const env = loggedIn(project.proxy.host);
    await expect(project.publish({ env })).rejects.toMatchObject({ code: 'future-date' });
    expect([quay, project.proxy.requests()]).toEqual([[], []]);
  });

  it('creates a mirror that a promotion is the first to write to', async () => {
    const project = await newProject();
    await project.build('jax');
    const release = new ReleaseFixture(project);
    await release.verify();
    await project.publish();
    const quay: string[] = [];
    const { proxy, name, path } = await fixture({ tokens: { login, quay } });
    const repositories = repositoriesAt(`${project.proxy.host}/${project.path}`);
    project.configure({ repositories: { ...repositories, final: [repositories.final, name] } });
    release.define(PASSING);
    project.folder.env = loggedIn(proxy.host);
    await project.folder.imgbuild('promote', 'jax', '--dry-run');
    expect(quay).toEqual([]);
    expect((await project.folder.json('promote jax')).outcome).toBe('done');
    expect(quay).toEqual([path]);
  });

  it('lets every one of many first reads through', async () => {
    const random = { seed: 1, rate: 0.2, faults: [503] };
    const { proxy, name } = await fixture({ tokens: { login, quay: [] }, random });
    const { open, stores } = client({ env: loggedIn(proxy.host) });
    stores.expectWrites(parseRepository(name));
    const found = await Promise.all(Array.from({ length: 30 }, (_, index) => open(name).resolve(`v${index}`)));
    expect(found).toEqual(Array(30).fill(undefined));
  });

  it('is not asked for the right to push just because a token has expired', async () => {
    const { proxy, name, path } = await fixture();
    proxy.configure({ tokens: { login, quay: [path] } });
    const { open, stores } = client({ env: loggedIn(proxy.host) });
    stores.expectWrites(parseRepository(name));
    await open(name).listTags();
    proxy.expireTokens();
    await open(name).listTags();
    expect(scopesAsked(proxy)).toEqual([`repository:${path}:pull`, `repository:${path}:pull`]);
  });

  it('that is out of quota is not blamed on the login', async () => {
    const { proxy, name } = await fixture();
    proxy.fail({ isWrite: true }, registryError(403, 'DENIED', 'Quota has been exceeded on namespace'), Infinity);
    expect((await failureOf(pushImage(client().open(name)))).hint).toMatch(/^The storage quota/);
  });
});

describe('GHCR', () => {
  const actions = { GITHUB_ACTIONS: 'true', ...loggedIn('ghcr.io') };

  it.each([
    ['permission_denied: write_package', actions, /"Manage Actions access"/],
    [
      'installation not allowed to Write organization package',
      actions,
      /^The job needs "permissions: packages: write"/,
    ],
    ['The token provided does not match expected scopes.', loggedIn('ghcr.io'), /"write:packages"/],
    ['denied', { GITHUB_ACTIONS: 'true' }, /^There is no login/],
  ])('gets a hint that names the cause of "%s"', async (message, env, hint) => {
    const { proxy, store } = await posingAs('ghcr.io', { tokens: {} }, env);
    const refusal = registryError(403, 'DENIED', message);
    proxy.fail(({ isWrite, headers }) => isWrite && 'authorization' in headers, refusal, Infinity);
    expect(await failureOf(pushImage(store))).toMatchObject({
      code: 'unauthorized',
      hint: expect.stringMatching(hint),
    });
  });
});

describe('public.ecr.aws', () => {
  it('answers 400 to a login that has expired, and the hint says how to get a new one', async () => {
    const { proxy, store } = await posingAs('public.ecr.aws', { tokens: { login } }, loggedIn('public.ecr.aws'));
    await store.listTags();
    proxy.fail({ kind: 'tags' }, registryError(400, 'DENIED', 'Your authorization token has expired.'), Infinity);
    const hint = expect.stringContaining('aws ecr-public get-login-password');
    expect(await failureOf(store.listTags())).toMatchObject({ code: 'unauthorized', hint });
  });

  it('has no repositories created, and a request for that says so', async () => {
    const events: ImgbuildEvent[] = [];
    const registries = new Registries(runContext({ env: {}, onEvent: (event) => events.push(event) }), {});
    await registries.prepare(parseRepository('public.ecr.aws/acme/jax'), true);
    expect(events).toEqual([{ type: 'warning', message: expect.stringContaining('ecr-public create-repository') }]);
  });
});

// Loopback is never proxied, so these use a name that only the test's proxy knows.
describe('the proxy settings', () => {
  async function behindProxy() {
    const { proxy } = await fixture({ tls: true, forwardLogin: login });
    const HTTPS_PROXY = proxy.forwardUrl.replace('//', `//${login.user}:${login.password}@`);
    return { proxy, env: { HTTPS_PROXY, SSL_CERT_FILE: proxy.caFile } };
  }

  it("apply to ECR's API", async () => {
    const { proxy, env } = await behindProxy();
    proxy.fail({ method: 'POST' }, jsonAnswer(200, { authorizationData: [{ authorizationToken: btoa('AWS:token') }] }));
    const aws = { AWS_ENDPOINT_URL_ECR: 'https://registry.test', AWS_ACCESS_KEY_ID: 'a', AWS_SECRET_ACCESS_KEY: 'b' };
    const ecr = new Ecr(runContext({ env: { ...env, ...aws, IMGBUILD_ECR_HOSTS: proxy.host } }));
    expect(await ecr.login(proxy.host)).toMatchObject({ username: 'AWS', password: 'token' });
  });

  it("apply to GitHub's API, whose token follows a redirect only within the host", async () => {
    const { proxy, env } = await behindProxy();
    const github = new Github(
      runContext({ env: { ...env, GITHUB_API_URL: 'https://registry.test', GH_TOKEN: 'ghs' } }),
    );
    proxy.fail({}, { status: 307, headers: { location: '/renamed' } });
    proxy.fail({}, jsonAnswer(201, { number: 7 }));
    proxy.fail({}, { status: 307, headers: { location: `https://${proxy.host}/elsewhere` } });
    expect(await github.call('POST', '/issues', { title: 'a' })).toEqual({ number: 7 });
    expect((await failureOf(github.call('POST', '/issues', {}))).message).toContain('redirect');
    expect(proxy.requests().map(({ url, size }) => `${url.pathname} ${size}`)).toEqual([
      '/issues 13',
      '/renamed 13',
      '/issues 2',
    ]);
  });
});

describe('logins for paths of one host', () => {
  it('are each used for their own repositories, also in a copy from one to the other', async () => {
    const { proxy, name, path } = await fixture();
    const [red, blue] = [
      { user: 'red', password: 'red-secret' },
      { user: 'blue', password: 'blue-secret' },
    ];
    proxy.configure({ tokens: { login, teams: { [`${path}/red`]: red, [`${path}/blue`]: blue } } });
    const auths = { [`${name}/red`]: entry(red), [`${name}/blue`]: entry(blue) };
    const { open } = client({ env: { DOCKER_AUTH_CONFIG: JSON.stringify({ auths }) } });
    const { root, digest } = await pushImage(open(`${name}/red/x`));
    await copyContent(open(`${name}/red/x`), open(`${name}/blue/x`), root.descriptor);
    await expectWhole(open(`${name}/blue/x`), digest);
    expect((await failureOf(open(`${name}/green/x`).listTags())).hint).toMatch(/^There is no login/);
  });

  it('reach buildx, and its refusal gets a hint', async () => {
    const project = await newProject({ tokens: { login } });
    buildWithPodmanLogin(project, `${project.proxy.host}/${project.path}`);
    const refusal = registryError(403, 'DENIED', 'permission_denied');
    project.proxy.fail(({ isWrite, headers }) => isWrite && 'authorization' in headers, refusal, Infinity);
    const refused = await project.folder.imgbuild('flavor base');
    expect(refused.stdout + refused.stderr).toMatch(/The login from \S+auth\.json was refused/);
    project.proxy.heal();
    expect((await project.folder.json('flavor base')).images).toMatchObject([{ status: 'built' }]);
  });
});

describe('as in go-containerregistry', () => {
  it('a host that a download is redirected to is asked for a token of its own, with no login', async () => {
    const [{ proxy, name, path, direct }, mirror] = [
      await fixture({ tokens: { login } }),
      await fixture({ tokens: {} }),
    ];
    const blob = await writeBlob(direct, 'x', noise(1000));
    const location = `http://${mirror.proxy.host}/v2/${path}/blobs/${blob.digest}`;
    proxy.fail(
      ({ kind, headers }) => kind === 'blob' && 'authorization' in headers,
      { status: 307, headers: { location } },
      2,
    );
    const store = client({ env: loggedIn(proxy.host) }).open(name);
    expect(await readBlob(store, blob, MIB)).toEqual(noise(1000));
    expect(
      mirror.proxy.requests().map(({ kind, status, headers }) => [kind, status, 'authorization' in headers]),
    ).toEqual([
      ['blob', 401, false],
      ['token', 200, false],
      ['blob', 200, true],
    ]);

    mirror.proxy.configure({ tokens: { login } });
    expect((await failureOf(readBlob(store, blob, MIB))).hint).toContain(`came from ${mirror.proxy.host}`);
  });

  it.each([401, 403])('a bare %i leads to the challenge of /v2/', async (status) => {
    const { proxy, name } = await fixture({ tokens: { login } });
    proxy.fail(({ kind, headers }) => kind === 'tags' && !headers.authorization, status, Infinity);
    expect(
      await client({ env: loggedIn(proxy.host) })
        .open(name)
        .listTags(),
    ).toEqual([]);
  });

  it('a registry that never sends a challenge gets the password', async () => {
    const { proxy, name } = await fixture();
    proxy.fail(({ headers }) => headers.authorization !== `Basic ${entry().auth}`, 401, Infinity);
    expect(
      await client({ env: loggedIn(proxy.host) })
        .open(name)
        .listTags(),
    ).toEqual([]);
  });

  it('scopes that are demanded add up, with the newest first, also when a 403 demands them', async () => {
    const { proxy, name, path } = await fixture({ tokens: {} });
    const store = client().open(name);
    await store.listTags();
    for (const scope of ['repository:a:pull', 'repository:b:pull']) {
      const challenge = `Bearer realm="/token",error="insufficient_scope",scope="${scope}"`;
      proxy.fail({ kind: 'tags' }, registryError(403, 'DENIED', '', { 'www-authenticate': challenge }));
    }
    await store.listTags();
    expect(proxy.requests({ kind: 'token' }).at(-1)?.url.searchParams.getAll('scope')).toEqual(
      ['b', 'a', path].map((each) => `repository:${each}:pull`),
    );
  });

  it('a refresh token follows a redirect, though here only within its token service', async () => {
    const [{ proxy, name }, other] = [await fixture({ tokens: { identityToken: 'refresh-me' } }), await fixture()];
    const env = { DOCKER_AUTH_CONFIG: JSON.stringify({ auths: { [proxy.host]: { identitytoken: 'refresh-me' } } }) };
    proxy.fail({ kind: 'token' }, { status: 307, headers: { location: '/token/moved' } });
    expect(await client({ env }).open(name).listTags()).toEqual([]);
    proxy.fail({ kind: 'token' }, { status: 307, headers: { location: `http://${other.proxy.host}/token` } });
    expect(await failureOf(client({ env }).open(name).listTags())).toMatchObject({ code: 'registry-protocol' });
    expect(other.proxy.requests()).toEqual([]);
  });

  it('a token service may not redirect to plain HTTP', async () => {
    const { proxy, path } = await fixture({ tls: true, tokens: {} });
    const env = { HTTPS_PROXY: proxy.forwardUrl, HTTP_PROXY: proxy.forwardUrl, SSL_CERT_FILE: proxy.caFile };
    proxy.fail({ kind: 'token' }, { status: 302, headers: { location: 'http://tokens.test/token' } });
    expect((await failureOf(client({ env }).open(`registry.test/${path}`).listTags())).message).toContain('TLS');
  });

  it('a registry that redirects from HTTP to HTTPS still gets the login', async () => {
    const { proxy, path } = await fixture({ tls: true, tokens: { login } });
    proxy.configure({
      before: ({ url }) =>
        url.protocol === 'http:'
          ? { status: 308, headers: { location: url.href.replace('http', 'https') } }
          : undefined,
    });
    const env = { HTTPS_PROXY: proxy.forwardUrl, HTTP_PROXY: proxy.forwardUrl, ...loggedIn('registry.test') };
    const { open } = client({ env, hosts: { 'registry.test': { plainHttp: true, caFile: proxy.caFile } } });
    expect(await open(`registry.test/${path}`).listTags()).toEqual([]);
  });
});
