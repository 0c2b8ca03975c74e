import { expect, onTestFinished } from 'vitest';
import { CLI, start, startImgbuild } from '../../support/cli.js';
import { pushBase, repositoriesAt } from '../../support/family.js';
import { Repo, startGitDaemon } from '../../support/git.js';
import { startGithub } from '../../support/github.js';
import { call } from '../../support/in-process.js';
import { Folder } from '../../support/project.js';
import type { Registry } from '../../support/registry.js';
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

/** A project with three sources, whose first night is promoted. */
export async function startFamily(registry: Registry, name: string) {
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
    await call(project, 'bump');
    await call(project, `flavor app --date 2026-01-${String(day).padStart(2, '0')}`);
    await call(project, 'publish');
  };
  await night(1);
  await call(project, 'verify app');
  await call(project, 'promote app');
  return { repos, project, prefix, night };
}

interface History {
  /** The days of the later nightlies. They include the 5th and the 6th, which is the first bad one. */
  days: number[];
  /** How many commits xla gains on the 6th, and which of them break the suite and the build, counted from 0. */
  commits: number;
  bad: number;
  unbuildable: number[];
  maxTestRuns: number;
}

export async function checkBadCommitIsFound(
  registry: Registry,
  { days, commits, bad, unbuildable, maxTestRuns }: History,
) {
  const { repos, project, prefix, night } = await startFamily(registry, 'commit');
  let culprit = '';
  for (const day of days) {
    for (const source of NAMES) repos[source]!.commit({ day: String(day) });
    for (let number = 1; day === 6 && number < commits; number++) {
      const files = { number: String(number), build: unbuildable.includes(number) ? 'does not compile' : '' };
      if (number === bad)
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
  const report = await call(project, 'triage app --file-issue');
  expect(report).toMatchObject({
    cause: 'commit',
    suspects: [{ source: 'xla', id: culprit }],
    lastGood: { name: 'app-2026-01-05' },
    firstBad: { name: 'app-2026-01-06' },
  });
  expect(report.probes).toContainEqual(expect.objectContaining({ outcome: 'unknown', reused: true }));
  const testRuns = (await tagsAt(`${prefix}/mock-staging`)).filter((tag) => tag.startsWith('verdict-')).length;
  expect(testRuns).toBeLessThanOrEqual(maxTestRuns);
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
  expect(stdout).toMatch(new RegExp(`source xla: \\w{12} → \\w{12} \\(${commits} commits\\)`));
  expect(stdout).toContain(`${culprit.slice(0, 7)} Fuse`);
}
