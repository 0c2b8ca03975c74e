import { expect, test } from 'vitest';
import { startImgbuild } from '../../support/cli.js';
import { pushBase } from '../../support/family.js';
import { Folder, statuses } from '../../support/project.js';
import { registryError, type ProxyRequest } from '../../support/proxy.js';
import { copyWhole } from '../../support/skopeo.js';
import { appFiles, START, useRegistry } from './fixtures.js';

const servers = useRegistry();
const pushTo = (name: string) => (request: ProxyRequest) =>
  request.method === 'PUT' && request.kind === 'manifest' && request.repository === `${name}/staging`;

test('a flavor’s timeout ends its build, and no other', async () => {
  const { host } = servers.registry;
  using project = new Folder(appFiles(`${host}/slow`)).write({
    'flavors/slow.yaml': { image: await pushBase(host), timeout: '2s' },
    'dockerfiles/slow.Dockerfile': `${START}\nRUN sleep 600\n`,
  });
  const result = await project.json('flavor --all', 1);
  expect(statuses(result)).toEqual({ 'app final amd64': 'built', 'slow final amd64': 'failed' });
  expect(result.images[1].reason).toContain('timed out after 2');
  expect(result.images[1].failureKind).toBe('timeout');
});

test.for([
  ['unknown', registryError(400, 'MANIFEST_BLOB_UNKNOWN', 'blob unknown to registry')],
  ['throttled', registryError(429, 'TOOMANYREQUESTS', 'slow down')],
] as const)('a push that dies of a passing error is tried again: %s', async ([name, fault]) => {
  using project = new Folder(appFiles(`${servers.proxy.host}/${name}`));
  // It lasts until imgbuild itself tries again, since the builder has some retries of its own.
  servers.proxy.fail(pushTo(name), fault, Infinity);
  const { child, finished } = startImgbuild(['flavor', 'app', '--json'], { cwd: project.path });
  child.stderr?.on('data', (text: string) => text.includes('trying again') && servers.proxy.heal());
  const { code, stderr, json } = await finished;
  expect(code, stderr).toBe(0);
  expect(stderr).toContain('trying again');
  await copyWhole(json.images[0].ref);
});

test('a push that is denied is not tried again', async () => {
  using project = new Folder(appFiles(`${servers.proxy.host}/denied`));
  servers.proxy.fail(pushTo('denied'), registryError(403, 'DENIED', 'no access'), Infinity);
  const { code, stderr } = await project.imgbuild('flavor app');
  expect(code).toBe(1);
  expect(stderr).not.toContain('trying again');
});
