import { existsSync } from 'node:fs';
import { expect, test } from 'vitest';
import { Repo } from '../../support/git.js';
import { statuses } from '../../support/project.js';
import { DATE, flavor, followingUpstream, newProject, NIGHTLY } from './project.js';

const SCHEDULE = { GITHUB_EVENT_NAME: 'schedule' };

test('a flavor that cannot be tested fails the run, which still reports', async () => {
  using project = newProject(flavor('app', { tests: { unit: { host: ['true'] } } }));
  await project.json('plan --mock --out lock.json');
  const { troubles, report } = await project.json('run --lock lock.json --only verify,report', 1);
  expect([troubles[0], report.ok]).toEqual([expect.stringContaining('no recorded build of app'), false]);
});

test('a scheduled suite that cannot start keeps the pins from landing, on any machine', async () => {
  using upstream = new Repo({ state: 'old' });
  const tests = { weekly: { host: ['./no-such-script'], when: { events: ['schedule'] } } };
  using project = newProject(followingUpstream(upstream, { tests }));
  using origin = project.withOrigin();
  const before = origin.git('rev-parse', 'main');
  upstream.commit({ state: 'new' });

  const run = await project.json(`${NIGHTLY} --bump --land`, 1, SCHEDULE);
  expect(run.land.reasons[0]).toMatch(/^app weekly amd64 failed: .*no-such-script/);
  expect([run.report.ok, run.report.markdown]).toEqual([false, expect.stringContaining('no-such-script')]);
  // A later job knows only the lock, the records and the verdicts, and may not be told the event.
  expect((await project.json(`bump --land --lock ${run.lock}`, 1)).landing.status).toBe('proposed');
  expect((await project.json(`report --lock ${run.lock}`, 1)).problems).toHaveLength(1);
  // A rerun by hand goes on with the scheduled run, so the suite is still due.
  await project.json(`${NIGHTLY} --bump --land`, 1);
  expect(origin.git('rev-parse', 'main')).toBe(before);

  expect((await project.json(`${NIGHTLY} --bump --land --fresh`)).land.status).toBe('landed');
});

test('an ordinary child that an experimental parent blocks fails every command alike', async () => {
  using project = newProject({
    ...flavor('trial', { experimental: true }, 'COPY missing /\n'),
    ...flavor('app', { parent: 'trial' }),
  });
  expect((await project.json('flavor --all --mock', 1)).ok).toBe(false);
  const { troubles } = await project.json('run --only build', 1);
  expect(troubles).toEqual(['app final amd64 was blocked: trial final amd64 failed']);
  expect((await project.json('report --mock', 1)).problems).toEqual(['app amd64 build was blocked']);
});

test('a failed artifact fails the report too', async () => {
  using project = newProject({
    ...flavor('app', { artifacts: { wheels: 'wheels' } }),
    'dockerfiles/app.Dockerfile': 'FROM scratch AS wheels\nCOPY missing /\nFROM scratch\nCOPY app.txt /\n',
  });
  await project.json('flavor app', 1);
  const { problems, markdown } = await project.json('report', 1);
  expect(problems).toEqual([expect.stringMatching(/^app artifact-wheels amd64 failed/)]);
  expect(markdown).toContain('wheels');
});

const MISTAKES = {
  secret: { secrets: { token: { env: 'NO_SUCH_TOKEN' } } },
  variable: { args: { MIRROR: '${NO_SUCH_MIRROR}' } },
  file: { tests: { unit: { host: ['true'], files: ['no-such-file'] } } },
};

test("an experimental flavor's missing secret, variable, file or upstream costs only that flavor", async () => {
  const trials = Object.entries(MISTAKES).map(([name, keys]) => flavor(name, { experimental: true, ...keys }));
  using project = newProject({
    ...Object.assign(flavor('app'), ...trials),
    ...flavor('source', { experimental: true, sources: 'gone' }),
    'manifest.yaml': { gone: { url: '/no/such/repository', tracking_ref: 'main' } },
  });
  const run = await project.json(`${NIGHTLY} --bump`);
  expect(run.bump).toMatchObject([{ name: 'gone', status: 'failed' }]);
  expect(statuses(run.build)).toEqual({
    'app final amd64': 'built',
    'file final amd64': 'built',
    'secret final amd64': 'failed',
    'source final amd64': 'failed',
    'variable final amd64': 'failed',
  });
  expect(run.verify.results).toMatchObject([{ flavor: 'file', status: 'error' }]);
  expect(run.publish.images[0]).toMatchObject({ flavor: 'app', status: 'published' });
  expect((await project.json('flavor secret', 2)).error.message).toContain('NO_SUCH_TOKEN');
});

test.each(Object.entries(MISTAKES))(
  "an ordinary flavor's missing %s stops the run before any write",
  async (_, keys) => {
    using upstream = new Repo({ state: 'old' });
    using project = newProject(followingUpstream(upstream, keys));
    upstream.commit({ state: 'new' });
    expect((await project.json(`${NIGHTLY} --bump`, 2)).error.message).toMatch(/no.such/i);
    expect(project.git('status', '--porcelain')).toBe('');
    expect(['store', 'runs', 'records'].filter((name) => existsSync(project.file(`.imgbuild/${name}`)))).toEqual([]);
  },
);

test('a night on which nothing moved says so', async () => {
  using project = newProject(flavor('app', { tests: { unit: { host: ['true'] } } }));
  expect((await project.imgbuild(NIGHTLY)).stdout).toMatch(/^promote +1 promoted$/m);
  expect((await project.imgbuild(NIGHTLY.replace(DATE, '2026-01-06'))).stdout).toMatch(/^promote +1 unchanged$/m);
});
