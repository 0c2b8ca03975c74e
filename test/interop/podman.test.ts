import { existsSync, realpathSync } from 'node:fs';
import { dirname } from 'node:path';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { run, start } from '../support/cli.js';
import { baseImage, familyFiles } from '../support/family.js';
import { Folder } from '../support/project.js';

const state = new Folder();
// Podman looks on PATH for conmon and runc, which are installed beside it.
const helpers = dirname(realpathSync(await run('sh', ['-c', 'command -v podman'])));
const podman = {
  PATH: `${process.env.PATH}:${helpers}`,
  CONTAINERS_STORAGE_CONF: state.file('storage.conf'),
  CONTAINERS_CONF: state.file('containers.conf'),
  DOCKER_HOST: `unix://${state.file('socket')}`,
};
let service: ReturnType<typeof start>;

beforeAll(async () => {
  state.write({
    'storage.conf': `[storage]\ndriver="vfs"\nrunroot="${state.file('run')}"\ngraphroot="${state.file('data')}"\n`,
    'containers.conf': `[containers]
netns="host"
default_ulimits=["nofile=1024:1024", "nproc=1024:1024"]
[engine]
cgroup_manager="cgroupfs"
events_logger="file"
lock_type="file"
runtime="runc"
tmp_dir="${state.file('tmp')}"
`,
    // As the package podman-docker has it.
    'bin/docker': '#!/bin/sh\nexec podman "$@"\n',
  });
  service = start('podman', ['system', 'service', '--time=0', podman.DOCKER_HOST], { env: podman });
  await Promise.race([
    vi.waitUntil(() => existsSync(state.file('socket')), { timeout: 60_000 }),
    service.finished.then(({ stderr }) => Promise.reject(new Error(stderr))),
  ]);
});
afterAll(async () => {
  service.child.kill();
  await service.finished;
  state.remove();
});

const asDocker = () => ({ ...podman, PATH: `${state.file('bin')}:${podman.PATH}` });

test('doctor names Podman, and says that it cannot build', async () => {
  const { checks } = await state.json('doctor', 1, asDocker());
  expect(checks).toMatchObject([
    { name: 'engine', status: 'ok', message: expect.stringMatching(/^Podman 5\..*runs tests/) },
    { name: 'buildx', status: 'problem', message: expect.stringContaining('Buildah') },
  ]);
});

test('Podman tests and loads an image that Docker built', async () => {
  const report = '<testsuite><testcase name="one"/><testcase name="two"/></testsuite>';
  const tests = { reports: { run: ['sh', '-c', `echo '${report}' >$IMGBUILD_RESULTS/junit.xml`], network: 'none' } };
  using project = new Folder(familyFiles({ base: { arch: ['amd64'], tests } as object }, baseImage()));
  await project.json('flavor base');
  await project.json('publish', 0, asDocker());
  const verified = await project.json('verify base', 0, asDocker());
  expect(verified.results).toMatchObject([{ status: 'passed', counts: { total: 2 } }]);
  const { images } = await project.json('flavor base --load', 0, asDocker());
  expect(await run('podman', ['run', '--rm', '--pull=never', images[0].loaded], { env: podman })).toBe('x86_64');
});

test('on Podman, a failing report is always fetched, and results that are lost are an error', async () => {
  const report = '<testsuite><testcase name="one"><failure/></testcase></testsuite>';
  // Podman loses the folder in about one run of seven.
  const runs = [...Array(20).keys()];
  const tests = {
    fails: { run: ['sh', '-c', `echo '${report}' >$IMGBUILD_RESULTS/junit.xml`], matrix: { N: runs }, network: 'none' },
    lost: { run: ['sh', '-c', 'rm -r $IMGBUILD_RESULTS'], network: 'none' },
  };
  using project = new Folder(familyFiles({ base: { arch: ['amd64'], tests } as object }, baseImage()));
  const { results } = await project.json(['verify', 'base', '--image', baseImage()], 1, asDocker());
  expect(results).toMatchObject([
    ...runs.map(() => ({ status: 'failed', reason: '1 test failed: one' })),
    { status: 'error', reason: expect.stringContaining('cannot copy /tmp/imgbuild-results') },
  ]);
});
