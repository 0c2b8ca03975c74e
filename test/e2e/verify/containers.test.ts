import { cpSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { run, startImgbuild } from '../../support/cli.js';
import { baseImage, familyFiles, repositoriesAt } from '../../support/family.js';
import { call } from '../../support/in-process.js';
import { Folder } from '../../support/project.js';
import { startRegistry } from '../../support/registry.js';
import { digestAt } from '../../support/skopeo.js';

const containersOf = (pid: number | undefined) =>
  run('docker', ['ps', '--all', '--format={{.Label "dev.imgbuild.owner"}}']).then((owners) =>
    owners.split('\n').filter((owner) => owner.endsWith(` ${pid}`)),
  );

test('with real containers and a private registry: verify, promote twice, and roll back from another checkout', async () => {
  const registry = await startRegistry({ htpasswd: { user: 'ci', password: 'letmein' } });
  onTestFinished(() => registry.stop());
  const files = familyFiles({ base: {}, jax: { parent: 'base', priority: 1000 } }, baseImage(), {
    repositories: repositoriesAt(registry.host),
  });
  const unit = {
    run: ['/tests/unit.sh'],
    mounts: ['tests:/tests'],
    env: { WANT: 'jax' },
    shmSize: '32m',
    network: 'none',
    results: '/out/junit.xml',
  };
  using project = new Folder({
    ...files,
    'flavors/jax.yaml': { parent: 'base', priority: 1000, tests: { unit } },
    'tests/unit.sh': `#!/bin/sh -e
      grep "$WANT" /installed; df /dev/shm | grep 32768; if touch /tests/x; then exit 1; fi
      mkdir /out; echo "<testsuite><testcase name='$(uname -m)'/></testsuite>" >/out/junit.xml
      uname -m >$IMGBUILD_RESULTS/events.out; ln -s /etc/passwd $IMGBUILD_RESULTS/link`,
  });
  using docker = new Folder({
    'config.json': JSON.stringify({ auths: { [registry.host]: { auth: btoa('ci:letmein') } } }),
  });
  cpSync(`${process.env.DOCKER_CONFIG ?? `${process.env.HOME}/.docker`}`, docker.path, {
    recursive: true,
    force: false,
    filter: (file) => !file.includes('/buildx'),
  });
  project.env = { DOCKER_CONFIG: docker.path };
  const held = async (name: string) => (await call(project, ['inspect', `${registry.host}/${name}`])).digest;

  for (const date of ['2026-01-05', '2026-01-06']) {
    project.write({ 'dockerfiles/jax.txt': `jax of ${date}\n` });
    await call(project, `flavor jax --date ${date}`);
    const { results } = await call(project, 'verify jax');
    expect(results.map(({ arch, status, counts }: any) => [arch, status, counts.passed])).toEqual([
      ['amd64', 'passed', 1],
      ['arm64', 'passed', 1],
    ]);
    const verdict = await run('skopeo', [
      'inspect',
      '--raw',
      '--tls-verify=false',
      '--creds=ci:letmein',
      `docker://${results[1].verdict}`,
    ]);
    expect(JSON.parse(verdict).layers.map(({ annotations }: any) => Object.values(annotations)[0])).toEqual([
      'verdict.json',
      'results/events.out',
      'results/junit.xml',
      'output.log',
    ]);
    await call(project, 'publish');
    await call(project, 'promote jax');
    for (const stage of ['final', 'mealkit'])
      expect(await held(`${stage}:latest-verified`)).toBe(await held(`${stage}:jax-${date}`));
  }

  using elsewhere = new Folder();
  cpSync(project.path, elsewhere.path, { recursive: true, filter: (file) => !file.endsWith('.imgbuild') });
  await elsewhere.json('rollback jax', 0, project.env);
  for (const stage of ['final', 'mealkit'])
    expect(await held(`${stage}:jax-latest-verified`)).toBe(await held(`${stage}:jax-2026-01-05`));
  expect((await elsewhere.imgbuild('history jax', project.env)).stdout).toMatch(
    /rollback +jax-2026-01-06 \w+ +jax-2026-01-05 \w+ +unit\/amd64 unit\/arm64/,
  );
});

test('from the on-disk store, no container outlives a failure, a time-out, Ctrl-C or kill -9', async () => {
  const suite = (keys: object) => ({ network: 'none', ...keys });
  const tests = {
    fails: suite({ run: ['sh', '-c', 'echo boom; exit 4'] }),
    absent: suite({ run: 'no-such-program' }),
    hangs: suite({ run: ['sleep', '100'], timeout: '1s' }),
    gpu: suite({ run: 'true', gpus: 'device=no-such-gpu' }),
    waits: suite({ run: ['sh', '-c', 'echo waiting; sleep 100'] }),
  };
  using project = new Folder({
    ...familyFiles({ lone: {} }, baseImage()),
    'flavors/lone.yaml': { image: baseImage(), arch: 'amd64', tests },
    'dockerfiles/lone.Dockerfile': 'ARG BASE_IMAGE\nFROM ${BASE_IMAGE}\nENTRYPOINT ["true"]\n',
  });
  await call(project, 'flavor lone');
  const verify = (suites: string) =>
    startImgbuild(['verify', 'lone', '--suite', suites, '--verbose', '--json'], { cwd: project.path });
  const interrupt = async (signal: NodeJS.Signals) => {
    const { child, finished } = verify('waits');
    child.stderr!.on('data', (text) => text.includes('| waiting') && child.kill(signal));
    await finished;
    return child.pid;
  };

  expect(await containersOf(await interrupt('SIGINT'))).toEqual([]);
  const killed = await interrupt('SIGKILL');
  const { child, finished } = verify('fails,absent,hangs,gpu');
  const { code, json, stderr } = await finished;
  expect(json.results.map(({ status, reason }: any) => `${status}: ${reason}`)).toEqual([
    ...['failed: exit code 4', 'failed: exit code 127', 'failed: timed out after 1.0s'],
    expect.stringMatching(/^error: cannot run the container: .*(gpu|device)/i),
  ]);
  expect([code, stderr]).toEqual([1, expect.stringMatching(/exit code 4\n +boom\n +log: /)]);
  expect([...(await containersOf(child.pid)), ...(await containersOf(killed))]).toEqual([]);
  expect(await digestAt(`oci:${project.file('.imgbuild/store/final')}:latest-verified`)).toBeUndefined();
});

test('a passing report does not hide a failing one of the same name', async () => {
  const write = (folder: string, fault: string) =>
    `echo '<testsuite><testcase name="${folder}">${fault}</testcase></testsuite>' >/${folder}/junit.xml`;
  const unit = {
    run: ['sh', '-c', `${write('a', '<failure/>')}; ${write('b', '')}`],
    results: ['/a', '/b', '/b/junit.xml'],
    network: 'none',
  };
  using project = new Folder({
    ...familyFiles({ app: {} }, baseImage(), { arch: 'amd64' }),
    'flavors/app.yaml': { image: baseImage(), tests: { unit } },
  });
  const { results } = await project.json(['verify', 'app', '--image', baseImage()], 1);
  expect(results[0].counts).toMatchObject({ passed: 1, failed: 1 });
});

test("two checkouts that verify one flavor on one engine keep each other's image", async () => {
  const checkout = (edition: string, tests: object) =>
    new Folder({
      ...familyFiles({ shared: {} }, baseImage(), { arch: 'amd64' }),
      'flavors/shared.yaml': { image: baseImage(), tests },
      'dockerfiles/shared.Dockerfile': `ARG BASE_IMAGE\nFROM \${BASE_IMAGE}\nENV EDITION=${edition}\n`,
    });
  const isEdition = (edition: string) => ({ run: ['sh', '-c', `test $EDITION = ${edition}`], network: 'none' });
  using other = checkout('two', { unit: isEdition('two') });
  using first = checkout('one', { before: isEdition('one'), after: isEdition('one') });
  await Promise.all([call(first, 'flavor shared'), call(other, 'flavor shared')]);
  const names = async () => (await run('docker', ['images', '-q', 'imgbuild.local/verify/shared/amd64'])).split('\n');

  // The first is held at a moment when it has its image and no container.
  const { child, finished } = startImgbuild(['verify', 'shared', '--json'], { cwd: first.path });
  await new Promise<void>((resolve) => {
    const hold = (text: string) => {
      if (!/before.*passed/.test(text)) return;
      child.kill('SIGSTOP');
      child.stderr!.off('data', hold);
      resolve();
    };
    child.stderr!.on('data', hold);
    void finished.then(() => resolve());
  });
  try {
    await other.json('verify shared');
    expect(await names()).toHaveLength(2);
  } finally {
    child.kill('SIGCONT');
  }
  expect((await finished).json.results).toMatchObject([{ status: 'passed' }, { status: 'passed' }]);
  await other.json('verify shared --force');
  expect(await names()).toHaveLength(1);
});

test('a report that is a link to a file outside the results is an error, and never a pass', async () => {
  const script = `cd "$IMGBUILD_RESULTS"; echo '<testsuite><testcase name="one"/></testsuite>' >one.xml
    echo '<testsuite><testcase name="two"><failure/></testcase></testsuite>' >/two.xml; ln -s "$TARGET" latest.xml`;
  const unit = { run: ['sh', '-ec', script], network: 'none', matrix: { TARGET: ['one.xml', '/two.xml'] } };
  using project = new Folder(
    familyFiles({ app: { tests: { unit } } }, baseImage(), { arch: ['amd64'], build: { network: 'host' } }),
  );
  await call(project, 'flavor app');
  expect((await project.json('verify app', 1)).results).toMatchObject([
    { status: 'passed', counts: { total: 1 } },
    { status: 'error', reason: expect.stringContaining('latest.xml is a link to /two.xml') },
  ]);
});
