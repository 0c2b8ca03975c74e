import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { CLI, run, start, startImgbuild } from '../../support/cli.js';
import { pushBase, repositoriesAt } from '../../support/family.js';
import { Repo, startGitDaemon } from '../../support/git.js';
import { startGithub } from '../../support/github.js';
import { Folder } from '../../support/project.js';
import { startRegistry, type Registry } from '../../support/registry.js';
import { tagsAt } from '../../support/skopeo.js';

const NAMES = ['jax', 'xla', 'flax'];
const DOCKERFILE = `ARG BASE_IMAGE
FROM \${BASE_IMAGE}
ARG URLREF_JAX URLREF_XLA URLREF_FLAX
ADD \${URLREF_JAX} /opt/jax
ADD \${URLREF_XLA} /opt/xla
ADD \${URLREF_FLAX} /opt/flax
RUN ! grep -r 'does not compile' /opt
`;

let registry: Registry;
beforeAll(async () => void (registry = await startRegistry()));
afterAll(() => registry.stop());

async function family(name: string) {
  const repos = Object.fromEntries(NAMES.map((source) => [source, new Repo({ state: 'fine\n' })]));
  const daemon = await startGitDaemon(Object.values(repos));
  const prefix = `${registry.host}/${name}`;
  const project = new Folder({
    'imgbuild.yaml': { arch: 'amd64', build: { network: 'host' }, repositories: repositoriesAt(prefix) },
    'manifest.yaml': Object.fromEntries(
      NAMES.map((source) => [source, { url: daemon.urlOf(repos[source]!), tracking_ref: 'main' }]),
    ),
    'flavors/app.yaml': {
      image: await pushBase(registry.host, `${name}/cuda:latest`),
      sources: NAMES,
      tests: { unit: { run: ['sh', '-c', '! grep -r "wrong answer" /opt'], network: 'none' } },
    },
    'dockerfiles/app.Dockerfile': DOCKERFILE,
  });
  onTestFinished(() =>
    daemon.stop().then(() => [project, ...Object.values(repos)].forEach((folder) => folder.remove())),
  );
  const night = async (day: number) => {
    await project.json('bump');
    await project.json(`flavor app --date 2026-01-${String(day).padStart(2, '0')}`);
    await project.json('publish');
  };
  await night(1);
  await project.json('verify app');
  await project.json('promote app');
  return { repos, project, prefix, night };
}

test('triage finds one bad commit among 30, across 8 nightlies and 3 sources, also when it is interrupted', async () => {
  const { repos, project, prefix, night } = await family('commit');
  let culprit = '';
  for (const day of [2, 3, 5, 6, 7, 9, 10]) {
    for (const source of NAMES) repos[source]!.commit({ day: String(day) });
    for (let number = 1; day === 6 && number < 30; number++) {
      const files = { number: String(number), build: number >= 12 && number <= 16 ? 'does not compile' : '' };
      if (number === 20)
        culprit = repos.xla!.commit({ ...files, state: 'wrong answer\n' }, 'Fuse <b>everything</b> @team');
      else repos.xla!.commit(files);
    }
    await night(day);
  }
  const realTags = () => Promise.all(['staging', 'final'].map((name) => tagsAt(`${prefix}/${name}`)));
  const before = await realTags();
  const github = await startGithub();
  onTestFinished(() => github.stop());
  project.env = github.env;

  const first = startImgbuild(['triage', 'app', '--file-issue'], { cwd: project.path, env: github.env });
  first.child.stderr!.on('data', (text) => text.includes('does not build') && first.child.kill('SIGINT'));
  expect((await first.finished).code).toBe(130);
  const report = await project.json('triage app --file-issue');
  expect(report).toMatchObject({
    cause: 'commit',
    suspects: [{ source: 'xla', id: culprit }],
    lastGood: { name: 'app-2026-01-05' },
    firstBad: { name: 'app-2026-01-06' },
  });
  expect(report.probes).toContainEqual(expect.objectContaining({ outcome: 'unknown', reused: true }));
  const testRuns = (await tagsAt(`${prefix}/mock-staging`)).filter((tag) => tag.startsWith('verdict-')).length;
  expect(testRuns).toBeLessThanOrEqual(14);
  expect(report.testRuns).toBeLessThan(testRuns);
  expect(await realTags()).toEqual(before);
  expect(JSON.parse(project.read('.imgbuild/triage/app/triage.json')).summary).toContain(culprit.slice(0, 7));

  const shell = ['-c', `imgbuild() { "$NODE" "$CLI" "$@"; }; ${report.reproduce}`];
  expect(await start('sh', shell, { cwd: project.path, env: { NODE: process.execPath, CLI } }).finished).toMatchObject({
    code: 1,
    stderr: expect.stringContaining('wrong answer'),
  });

  expect((await project.json('triage app --file-issue')).testRuns).toBe(0);
  expect([github.issues.length, github.comments.length]).toEqual([1, 1]);
  expect(github.issues[0].body).toContain(culprit);
  expect(github.issues[0].body).not.toMatch(/<b>|@team/);

  const { stdout } = await project.imgbuild('diff app-2026-01-05 app-2026-01-06');
  expect(stdout).toMatch(/source xla: \w{12} → \w{12} \(30 commits\)/);
  expect(stdout).toContain(`${culprit.slice(0, 7)} Fuse`);
});

test('with the fault in the base image, triage says that instead', async () => {
  const { repos, project, prefix, night } = await family('base');
  repos.jax!.commit({ day: '2' });
  await night(2);
  expect(await project.json('triage app', 1)).toMatchObject({ cause: 'unconfirmed' });

  using context = new Folder({ Dockerfile: `FROM ${prefix}/cuda:latest\nCOPY driver /opt/\n`, driver: 'wrong answer' });
  await run('docker', ['buildx', 'build', '--push', '--tag', `${prefix}/cuda:latest`, context.path]);
  repos.jax!.commit({ day: '3' });
  await night(3);
  expect(await project.json('triage app')).toMatchObject({
    cause: 'base',
    firstBad: { name: 'app-2026-01-03' },
    summary: expect.stringContaining(`${prefix}/cuda:latest@sha256:`),
  });
});
