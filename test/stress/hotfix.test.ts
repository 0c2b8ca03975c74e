import { expect, onTestFinished, test } from 'vitest';
import { run } from '../support/cli.js';
import { baseImage, pushBase, repositoriesAt } from '../support/family.js';
import { Repo } from '../support/git.js';
import { call } from '../support/in-process.js';
import { withStatus } from '../support/project.js';
import { startRegistry } from '../support/registry.js';
import { RegistryReader } from '../support/registry-reader.js';

const patch = (file: string) =>
  `diff --git a/${file} b/${file}\nnew file mode 100644\n--- /dev/null\n+++ b/${file}\n@@ -0,0 +1 @@\n+${file}\n`;

test('a hotfix is built from the pins, patches and bases of a release after all of them have moved', async () => {
  const registry = await startRegistry();
  const { host } = registry;
  const reader = new RegistryReader(registry);
  const upstream = new Repo({ state: 'january' });
  const january = upstream.git('rev-parse', 'HEAD');
  const manifest = (commit: string, patches: object) => ({
    lib: { url: upstream.path, tracking_ref: 'main', latest_verified_commit: commit, patches },
  });
  const [base, tool] = [await pushBase(host), await pushBase(host, 'tool:1')];
  const settings = {
    build: { network: 'host' },
    repositories: repositoriesAt(host),
    retention: { dated: '1d', staging: '1d', promoted: 1 },
    defaults: { arch: ['amd64'] },
  };
  const project = new Repo({
    'imgbuild.yaml': settings,
    'manifest.yaml': manifest(january, { 'file://patches/old.patch': null }),
    'patches/old.patch': patch('old'),
    'flavors/base.yaml': { image: base },
    'flavors/app.yaml': {
      parent: 'base',
      sources: 'lib',
      facts: { word: { run: ['echo', '<b>|*x*'] } },
      tests: { unit: { host: ['true'] } },
    },
    'dockerfiles/base.Dockerfile': `ARG BASE_IMAGE\nFROM \${BASE_IMAGE}\nCOPY --from=${tool} /bin/sh /tool\n`,
    'dockerfiles/app.Dockerfile':
      'ARG BASE_IMAGE\nFROM ${BASE_IMAGE} AS mealkit\nCOPY --from=sources / /sources\n\nFROM mealkit AS final\nLABEL a=b\n',
  });
  onTestFinished(async () => {
    await registry.stop();
    for (const repo of [upstream, project]) repo.remove();
  });
  await call(project, 'run --publish --date 2026-01-05');

  // The checkout loses the patch even before the release is made.
  project.git('rm', 'patches/old.patch');
  project.commit({ 'manifest.yaml': manifest(upstream.commit({ state: 'june' }), {}) });
  const first = await call(project, 'release 26.01');
  const [app] = first.release.flavors;
  expect(Buffer.from(app.pins.lib.patches[0].content, 'base64').toString()).toBe(patch('old'));
  expect(first.notes).toContain('| app | facts.word | &#60;b&#62;\\|\\*x\\* |');
  expect(Object.keys(app.bases.images)).toEqual([tool]);

  const source = baseImage().startsWith('oci:') ? baseImage() : `docker://${baseImage()}`;
  for (const moved of [base, tool])
    await run('skopeo', ['copy', '--override-arch=amd64', '--dest-tls-verify=false', source, `docker://${moved}`]);
  await call(project, 'run --publish --date 2026-06-01');
  expect(withStatus(await call(project, 'plan --from-release 26.01'), 'build')).toEqual([]);

  const pruned = await call(project, 'prune --yes --date 2099-01-01');
  const before = await reader.wholeTags('final');
  // The nightly's tag has expired, and this registry cannot take it off an image that stays.
  const stuck = pruned.repositories.flatMap((each: any) => each.stuck.map(({ tag }: any) => tag));
  expect(stuck).toContain('app-2026-01-05');
  expect(before['app-26.01']).toBe(app.digest);
  expect((await reader.wholeTags('mealkit'))['app-26.01']).toBe(app.mealkit.digest);
  expect(await call(project, 'verify app --image app-26.01')).toMatchObject({
    results: [{ status: 'passed', reused: true }],
  });

  project.write({ 'fix.patch': patch('fix') });
  await call(project, 'flavor --from-release 26.01 --patches lib=old.patch,fix.patch');
  await expect(call(project, 'release 26.01.1 --from builds')).rejects.toThrow('Run: imgbuild verify app');
  await expect(call(project, 'publish')).rejects.toThrow('release NAME --from builds');
  await call(project, 'run --publish --from-release 26.01 --patches lib=old.patch,fix.patch');
  const hotfix = await call(project, 'release 26.01.1 --from builds');
  const [fixed] = hotfix.release.flavors;
  expect(fixed.bases).toEqual(app.bases);
  expect(fixed.pins.lib).toMatchObject({ commit: january, patches: [{ name: 'old.patch' }, { name: 'fix.patch' }] });
  expect(hotfix.notes).toMatch(
    /## Changes since 26\.01\n[^]*patches of lib \| old\.patch \S+ \| old\.patch \S+<br>fix\.patch/,
  );
  expect(await reader.wholeTags('final')).toMatchObject({ ...before, 'app-26.01.1': fixed.digest });

  const next = await call(project, 'release 26.06');
  expect(next.notes).toContain('## Changes since 26.01\n');
  expect(next.notes).toContain(`| app | source lib | ${january} from`);

  // Another commit keeps the release's patches.
  const backport = upstream.side('refs/heads/backport', { state: 'backport' });
  project.write({ 'imgbuild.yaml': { ...settings, channels: { stable: {} } } });
  await call(project, 'run --publish --from-release 26.01.1 --source-overrides lib=#backport');
  expect(await reader.wholeTags('final')).not.toHaveProperty('app-stable');
  const { release } = await call(project, 'release 26.01.2 --from builds');
  expect(release.flavors[0].pins.lib).toMatchObject({ commit: backport, patches: fixed.pins.lib.patches });

  // A nightly does advance the channel, and once for a flavor that another one needs.
  project.write({
    'flavors/child.yaml': { parent: 'app' },
    'dockerfiles/child.Dockerfile': 'ARG BASE_IMAGE\nFROM ${BASE_IMAGE}\nLABEL c=d\n',
  });
  const { channels } = await call(project, 'run --publish --date 2026-06-02');
  expect(channels).toMatchObject([{ flavor: 'app', status: 'promoted' }]);
});
