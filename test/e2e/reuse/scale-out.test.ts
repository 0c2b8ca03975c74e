import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readFileSync } from 'node:fs';
import { describe, expect, onTestFinished, test } from 'vitest';
import { run } from '../../support/cli.js';
import { startEngine } from '../../support/engine.js';
import { pushBase } from '../../support/family.js';
import { call } from '../../support/in-process.js';
import { Folder, statuses } from '../../support/project.js';
import { configAt, digestAt, platformsAt, tagsAt } from '../../support/skopeo.js';
import { appFiles, moveTag, START, useRegistry } from './fixtures.js';

const servers = useRegistry();
const BOTH = { arch: ['amd64', 'arm64'] };

test('arm64 goes to its remote builder, and alone fails once that is stopped', async () => {
  const build = { network: 'host', builders: { arm64: 'far' } };
  using project = new Folder(appFiles(`${servers.registry.host}/remote`, {}, { ...BOTH, build }));
  using machine = new Folder({ dial: '#!/bin/sh\nexec docker buildx dial-stdio --builder default\n' });
  project.env = { BUILDX_CONFIG: machine.file('buildx') };
  const socket = machine.file('builder.sock');
  const relay = spawn('socat', [`UNIX-LISTEN:${socket},fork`, `EXEC:${machine.file('dial')}`], { stdio: 'ignore' });
  onTestFinished(() => void relay.kill());
  await expect.poll(() => existsSync(socket), { timeout: 30_000 }).toBe(true);
  await run('docker', ['buildx', 'create', '--name=far', '--driver=remote', `unix://${socket}`], { env: project.env });

  const { images } = await call(project, 'flavor app');
  const drivers = images.map(({ arch, log }: any) => [arch, /using (\S+) driver/.exec(readFileSync(log, 'utf8'))?.[1]]);
  expect(Object.fromEntries(drivers)).toEqual({ amd64: 'docker', arm64: 'remote' });
  expect(await configAt(images[1].ref, 'arm64')).toMatchObject({ architecture: 'arm64' });

  relay.kill();
  await once(relay, 'exit');
  project.write({ 'dockerfiles/app.txt': 'edited' });
  const result = await project.json('flavor app', 1);
  expect(statuses(result)).toEqual({ 'app final amd64': 'built', 'app final arm64': 'failed' });
  expect(result.images[1].reason).toContain('imgbuild doctor');
});

describe('separate runners', () => {
  const pinned = (digit: string) => ({
    'manifest.yaml': { jax: { url: 'https://git.example/jax.git', latest_verified_commit: digit.repeat(40) } },
  });
  const checkout = (prefix: string, digit: string, image = 'scratch') =>
    new Folder({ ...appFiles(prefix, { image, sources: ['jax'] }, BOTH), ...pinned(digit) });

  test('that share a lock make one release, though the pin and the base moved in between', async () => {
    const prefix = `${servers.registry.host}/locked`;
    const base = await pushBase(servers.registry.host, 'moving:base');
    using lead = checkout(prefix, '1', base);
    using late = checkout(prefix, '2', base);
    const lock = lead.file('lock.json');
    await call(lead, `plan --all --date 2026-01-06 --out ${lock}`);
    await call(lead, `flavor --all --arch amd64 --lock ${lock} --records one`);
    expect((await lead.imgbuild('publish --from one')).code).toBe(3);

    await moveTag(base);
    await call(late, `flavor --all --arch arm64 --lock ${lock} --records two`);
    await call(lead, `publish --from one ${late.file('two')}`);
    const release = `${prefix}/final:app-2026-01-06`;
    expect(await platformsAt(release)).toEqual(['amd64', 'arm64']);
    expect((await configAt(release, 'arm64')).config.Labels['dev.imgbuild.pins']).toContain('1'.repeat(40));
  });

  test('with different pins are refused, and nothing is tagged', async () => {
    const prefix = `${servers.registry.host}/mixed`;
    using one = checkout(prefix, '1');
    using two = checkout(prefix, '2');
    await call(one, 'flavor --all --arch amd64 --date 2026-01-06 --records out');
    await call(two, 'flavor --all --arch arm64 --date 2026-01-06 --records out');
    const { code, stdout, stderr } = await one.imgbuild(`publish --allow-partial --from out ${two.file('out')}`);
    expect(code).toBe(3);
    expect(stdout + stderr).toContain('different pins (jax)');
    expect(await digestAt(`${prefix}/final:app-2026-01-06`)).toBeUndefined();
  });
});

test('an empty builder takes unchanged steps from the registry cache', async () => {
  const prefix = `${servers.registry.host}/cached`;
  const build = { network: 'host', cache: `${prefix}/cache` };
  using project = new Folder(appFiles(prefix, { image: await pushBase(servers.registry.host) }, { build }));
  project.write({
    'dockerfiles/app.Dockerfile': `${START}\nRUN cat /proc/sys/kernel/random/uuid >/once\nCOPY app.txt /\n`,
  });
  const layersOfBuild = async (env = {}): Promise<string[]> =>
    (await configAt((await project.json('flavor app', 0, env)).images[0].ref, 'amd64')).rootfs.diff_ids;
  const empty = await startEngine();
  onTestFinished(() => empty.stop());
  const before = await layersOfBuild();
  expect(await tagsAt(build.cache)).toEqual(['app-final-amd64-cache']);
  project.write({ 'dockerfiles/app.txt': 'edited' });
  const after = await layersOfBuild(empty.env);
  expect(after.slice(0, -1)).toEqual(before.slice(0, -1));
  expect(after.at(-1)).not.toBe(before.at(-1));
});
