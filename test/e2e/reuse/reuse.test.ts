import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { familyFiles, pushBase, repositoriesAt } from '../../support/family.js';
import { call } from '../../support/in-process.js';
import { Folder, withStatus } from '../../support/project.js';
import { digestAt } from '../../support/skopeo.js';
import { appFiles, cloneOf, moveTag, rebuilds, refsOf, START, useRegistry, withoutDocker } from './fixtures.js';

const servers = useRegistry();

describe('a family that one machine has built', () => {
  const TUESDAY = '--all --date 2026-01-06';
  let project: Folder;
  let first: any;
  let base: string;

  beforeAll(async () => {
    const { host } = servers.proxy;
    base = await pushBase(host);
    const shape = { base: {}, alone: { parent: 'base' }, jax: { parent: 'base' }, maxtext: { parent: 'jax' } };
    project = new Folder(familyFiles(shape, base, { arch: ['amd64'], repositories: repositoriesAt(`${host}/family`) }));
    project.write({
      'flavors/jax.yaml': { parent: 'base', refresh: { final: 'daily' } },
      'flavors/alone.yaml': { parent: 'base', refresh: 'weekly' },
      'dockerfiles/alone.Dockerfile': `${START}\nCOPY alone.txt /\n`,
    });
    const { code, stderr, json } = await project.imgbuild(`flavor ${TUESDAY} --jobs 1 --json`);
    expect(code, stderr).toBe(0);
    first = { ...json, stderr };
  });
  afterAll(() => project.remove());

  test('was built longest chain first', () => {
    const started = [...new Set(first.stderr.match(/\w+ (mealkit|final)(?= amd64)/g))];
    expect(started.slice(0, 3)).toEqual(['base final', 'jax mealkit', 'maxtext mealkit']);
  });

  test('is reused by a fresh clone with no engine, no write and no layer pulled', async () => {
    using clone = await cloneOf(project);
    using machine = withoutDocker();
    servers.proxy.clearLog();
    const second = await clone.json(`flavor ${TUESDAY}`, 0, machine.env);
    expect(withStatus(second, 'reused')).toHaveLength(6);
    expect(refsOf(second)).toEqual(refsOf(first));
    expect(machine.read('calls')).toBe('');
    expect(servers.proxy.requests({ isWrite: true })).toEqual([]);
    // The configs of the six images and of their base.
    expect(servers.proxy.requests({ kind: 'blob' }).length).toBeLessThanOrEqual(7);
  });

  test('rebuilds an edited leaf alone, and says why on a machine that never built it', async () => {
    using clone = await cloneOf(project);
    clone.write({ 'dockerfiles/maxtext.txt': 'edited' });
    const reasons = { 'maxtext mealkit': 'dockerfiles/maxtext.txt changed', 'maxtext final': 'mealkit rebuilt' };
    expect(rebuilds(await call(clone, `plan ${TUESDAY}`))).toEqual(reasons);
    expect(rebuilds(await call(clone, `flavor ${TUESDAY}`))).toEqual(reasons);
    expect(rebuilds(await call(project, `plan ${TUESDAY}`))).toEqual({});
  });

  test('rebuilds on another date only what has a period that turned', async () => {
    expect(rebuilds(await call(project, 'plan --all --date 2026-01-12'))).toEqual({
      'jax final': 'refresh 2026-01-06 → 2026-01-12',
      'alone final': 'refresh week of 2026-01-05 → week of 2026-01-12',
    });
    expect(rebuilds(await call(project, 'flavor --all --date 2026-01-07'))).toEqual({
      'jax final': 'refresh 2026-01-06 → 2026-01-07',
    });
  });

  test('rebuilds the named flavor with --force, and reuses the new build from then on', async () => {
    const forced = await call(project, 'flavor alone --force --date 2026-01-06');
    expect(rebuilds(forced)).toEqual({ 'alone final': 'forced' });
    expect(refsOf(first)).not.toContain(refsOf(forced)[1]);
    expect(refsOf(await call(project, 'plan alone --date 2026-01-06'))).toEqual(refsOf(forced));
  });

  test('lends its builds to a mock run, and never takes one back', async () => {
    using clone = await cloneOf(project);
    clone.write({ 'dockerfiles/alone.txt': 'from a pull request' });
    const mock = await call(clone, `flavor ${TUESDAY} --mock`);
    expect(withStatus(mock, 'built')).toEqual(['alone final amd64']);
    expect(rebuilds(await call(clone, `plan ${TUESDAY} --mock`))).toEqual({});
    servers.proxy.clearLog();
    expect(withStatus(await call(clone, `flavor ${TUESDAY}`), 'built')).toEqual(['alone final amd64']);
    expect(servers.proxy.requests(({ repository }) => /mock-/.test(repository ?? ''))).toEqual([]);
  });

  test('rebuilds everything when the base’s tag moves', async () => {
    await moveTag(base);
    const moved = await call(project, `flavor ${TUESDAY}`);
    expect(withStatus(moved, 'built')).toHaveLength(6);
    expect(rebuilds(moved)).toMatchObject({
      'base final': expect.stringMatching(/^base \S+ → \S+$/),
      'jax mealkit': 'parent rebuilt',
    });
  });
});

test('two runners that build one fingerprint go on with one digest', async () => {
  const prefix = `${servers.proxy.host}/race`;
  using slow = new Folder(appFiles(prefix));
  using quick = new Folder(appFiles(prefix));
  let winner: Promise<any> | undefined;
  let pushed: string | undefined;
  // The slow runner's builder is kept waiting for the answer to its push, while the other does its whole run.
  servers.proxy.configure({
    async after({ method, tag, repository }) {
      if (pushed || method !== 'PUT' || !tag?.endsWith('-last')) return;
      pushed = await digestAt(`${servers.registry.host}/${repository}:${tag}`);
      await (winner = call(quick, 'flavor app --date 2026-01-02'));
    },
  });
  const loser = await call(slow, 'flavor app --date 2026-01-01');
  expect([loser, await winner].map((result) => result.images[0].status)).toEqual(['built', 'built']);
  expect(refsOf(loser)).toEqual(refsOf(await winner));
  expect(refsOf(loser)[0]).not.toContain(pushed);
});
