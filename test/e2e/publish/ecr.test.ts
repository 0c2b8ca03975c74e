import { once } from 'node:events';
import http from 'node:http';
import type { AddressInfo } from 'node:net';
import { json } from 'node:stream/consumers';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { Ecr } from '../../../src/adapters/ecr/ecr.js';
import { runContext } from '../../../src/base/events.js';
import { client } from '../oci/harness.js';
import { familyFiles, repositoriesAt } from '../../support/family.js';
import { registryError } from '../../support/proxy.js';
import { outcomes, useProjectFixtures, type ProjectFixture } from '../../support/project-fixture.js';

const LOGIN = { user: 'AWS', password: 'twelve:hours' };
const TOKEN = btoa(`${LOGIN.user}:${LOGIN.password}`);
const newFixture = useProjectFixtures({ htpasswd: LOGIN });

/** Answers the two calls that imgbuild makes of ECR's API, and makes the site's registry count as ECR. */
async function startEcr(fixture: ProjectFixture, { repositories = [] as string[], tokens = [] as string[] } = {}) {
  const calls: string[] = [];
  const server = http.createServer(async (request, response) => {
    const action = String(request.headers['x-amz-target']).split('.')[1]!;
    const { repositoryName } = (await json(request)) as { repositoryName: string };
    const answer = (status: number, body: object) =>
      response.writeHead(status, { 'content-type': 'application/x-amz-json-1.1' }).end(JSON.stringify(body));
    calls.push(action);
    if (!request.headers.authorization?.includes('Credential=testing/'))
      return answer(400, { __type: 'UnrecognizedClientException', message: 'The security token is invalid.' });
    if (action === 'GetAuthorizationToken')
      return answer(200, {
        authorizationData: [{ authorizationToken: tokens.shift() ?? TOKEN, expiresAt: Date.now() / 1000 + 12 * 3600 }],
      });
    if (repositories.includes(repositoryName)) return answer(400, { __type: 'RepositoryAlreadyExistsException' });
    repositories.push(repositoryName);
    return answer(200, { repository: { repositoryName } });
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  Object.assign(fixture.folder.env!, {
    IMGBUILD_ECR_HOSTS: fixture.proxy.host,
    AWS_ENDPOINT_URL_ECR: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    AWS_ACCESS_KEY_ID: 'testing',
    AWS_SECRET_ACCESS_KEY: 'testing',
  });
  return calls;
}

describe('Amazon ECR', () => {
  it('logs in once with no docker login, and creates a missing repository only on request', async () => {
    const fixture = await newFixture({ immutableTags: 'ecr' });
    const repositories = [`${fixture.path}/staging`];
    fixture.proxy.configure({ repositories });
    const calls = await startEcr(fixture, { repositories });
    await Promise.all([fixture.build('jax'), fixture.build('base')]);

    const missing = await fixture.publish();
    expect(missing.images[0]).toMatchObject({ status: 'failed', reason: expect.stringMatching(/create/i) });
    await fixture.publish({ createRepositories: true, dryRun: true });
    expect(calls.splice(0)).not.toContain('CreateRepository');
    const { code, stdout, stderr } = await fixture.folder.imgbuild('publish --create-repositories --verbose');
    expect([code, calls.toSorted()]).toEqual([0, ['CreateRepository', 'GetAuthorizationToken']]);
    expect(stdout + stderr).not.toMatch(/twelve|Warning/);
    expect(Object.keys(await fixture.wholeTags())).toHaveLength(5);
    const again = await fixture.publish({ createRepositories: true });
    expect(outcomes(again)).toEqual({ base: 'unchanged', jax: 'unchanged' });
  });

  it('logs in again when the token expires', async () => {
    const fixture = await newFixture();
    const stale = btoa('AWS:yesterday');
    const calls = await startEcr(fixture, { tokens: [stale] });
    await fixture.build('jax');
    const expired = registryError(403, 'DENIED', 'Your authorization token has expired. Reauthenticate and try again.');
    fixture.proxy.fail(({ headers }) => headers.authorization === `Basic ${stale}`, expired, Infinity);
    expect((await fixture.publish()).outcome).toBe('done');
    expect(calls).toEqual(['GetAuthorizationToken', 'GetAuthorizationToken']);
  });

  it('says what to check when the keys are refused, and asks nothing for other hosts', async () => {
    const fixture = await newFixture();
    const calls = await startEcr(fixture);
    await fixture.build('jax');
    expect((await fixture.publish({ env: { IMGBUILD_ECR_HOSTS: '' } })).outcome).toBe('failed');
    expect(calls).toEqual([]);
    const { images } = await fixture.publish({ env: { AWS_ACCESS_KEY_ID: 'mistyped' } });
    expect(images[0]!.reason).toMatch(/security token is invalid.*AWS_ACCESS_KEY_ID/s);
  });

  it('keeps a token until it nears its end, and renews it before it is refused', async () => {
    const fixture = await newFixture();
    const calls = await startEcr(fixture);
    const vendor = new Ecr(runContext({ env: fixture.folder.env }));
    const store = client({ vendor }).open(fixture.name('final'));
    const start = Date.now();
    onTestFinished(() => void vi.useRealTimers());
    const callsAfter = async (hours: number) => {
      vi.useFakeTimers({ toFake: ['Date'], now: start + hours * 3_600_000 });
      await Promise.all([store.listTags(), vendor.login(fixture.proxy.host)]);
      return calls.length;
    };
    expect([await callsAfter(0), await callsAfter(10), await callsAfter(11.5)]).toEqual([1, 1, 2]);
  });

  it("falls back to Docker's stored login when the AWS credentials give no token", async () => {
    const fixture = await newFixture();
    const calls = await startEcr(fixture);
    await fixture.build('jax');
    fixture.folder.write({
      'docker/config.json': JSON.stringify({ auths: { [fixture.proxy.host]: { auth: TOKEN } } }),
    });
    expect((await fixture.publish({ env: { AWS_ACCESS_KEY_ID: 'mistyped' } })).outcome).toBe('done');
    expect(calls).toEqual(['GetAuthorizationToken']);
  });

  it('blames the IAM policy, and not "docker login", for a refused push', async () => {
    const fixture = await newFixture();
    await startEcr(fixture);
    await fixture.build('jax');
    fixture.proxy.fail({ isWrite: true }, registryError(403, 'DENIED', 'User is not authorized'), Infinity);
    const reason = (await fixture.publish()).images[0]!.reason;
    expect(reason).toContain('IAM policy');
    expect(reason).not.toContain('docker login');
  });

  it('pushes with a new token when a build outlives its own', async () => {
    const fixture = await newFixture();
    const first = btoa('AWS:ends-during-the-build');
    const calls = await startEcr(fixture, { tokens: [first] });
    const expired = registryError(403, 'DENIED', 'Your authorization token has expired. Reauthenticate and try again.');
    fixture.proxy.configure({
      before({ headers }) {
        if (headers.authorization !== `Basic ${first}`) return undefined;
        // Good for imgbuild's own reads before the build, and over by the time that the builder pushes.
        if (headers['user-agent'] !== 'imgbuild') return expired;
        headers.authorization = `Basic ${TOKEN}`;
        return undefined;
      },
    });
    delete fixture.folder.env!.DOCKER_CONFIG;
    const repositories = repositoriesAt(`${fixture.proxy.host}/${fixture.path}`);
    fixture.folder.write(familyFiles({ base: {} }, 'scratch', { repositories, arch: ['amd64'] }));
    const { code, stderr } = await fixture.folder.imgbuild('flavor base');
    expect([code, stderr]).toEqual([0, expect.stringContaining('trying again with a new login')]);
    expect(calls).toEqual(['GetAuthorizationToken', 'GetAuthorizationToken']);
  });

  it('hands the login to buildx', async () => {
    const fixture = await newFixture();
    await startEcr(fixture);
    // The engine's own client folder holds the buildx plugin, and no login.
    delete fixture.folder.env!.DOCKER_CONFIG;
    const repositories = repositoriesAt(`${fixture.proxy.host}/${fixture.path}`);
    fixture.folder.write(familyFiles({ base: {} }, 'scratch', { repositories, arch: ['amd64'] }));
    expect((await fixture.folder.json('flavor base')).images).toMatchObject([{ status: 'built' }]);
    expect(outcomes(await fixture.publish())).toEqual({ base: 'published' });
    expect(await fixture.wholeTags()).toHaveProperty('base');
  });
});
