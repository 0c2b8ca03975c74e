import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { run } from '../support/cli.js';
import { startRegistry, type Registry } from '../support/registry.js';
import { ClusterProject, HOLD } from './slurm-fixture.js';

const LOGIN = { user: 'ci', password: `pass'word $${randomUUID()}` };
const AWKWARD = [
  `it's "quoted", a=b \\ é`,
  '$(echo ran) `echo ran` $HOME; echo ran',
  'two\n#SBATCH --nodes=1\nEOF\nlines\n',
  '*',
  '%j',
  '--help',
  '',
];

let open: Registry;
let closed: Registry;
beforeAll(async () => void ([open, closed] = await Promise.all([startRegistry(), startRegistry({ htpasswd: LOGIN })])));
afterAll(() => Promise.all([open.stop(), closed.stop()]));

/** The command lines of the processes that this one started, and of those that they started. */
async function commandLines(): Promise<string> {
  const rows = [...(await run('ps', ['-eww', '-o', 'pid=,ppid=,args='])).matchAll(/^ *(\d+) +(\d+) (.*)$/gm)];
  const below = (pid?: string): string[] =>
    rows.filter((row) => row[2] === pid).flatMap((row) => [row[0], ...below(row[1])]);
  return below(String(process.pid)).join('\n');
}

describe.concurrent('a suite on Slurm', () => {
  test('runs on both nodes from a digest, its tasks find each other, and its verdict promotes', async (context) => {
    const project = await ClusterProject.start(context, open.host);
    await project.build(`cd "$IMGBUILD_RESULTS"
      echo "task $IMGBUILD_TASK of $IMGBUILD_TASKS is number $IMGBUILD_LOCAL_TASK on $(uname -n) in $IMGBUILD_IMAGE"
      test "\${IMGBUILD_COORDINATOR%:*}" = 127.0.0.1
      if test "$IMGBUILD_TASK" = 0; then
        httpd -f -p "127.0.0.1:\${IMGBUILD_COORDINATOR#*:}" -h /kits &
        until test -e heard; do sleep 0.2; done; kill $!
      else
        until wget -q -Y off -O- "http://$IMGBUILD_COORDINATOR/app.txt" | grep app; do sleep 0.2; done; touch heard
      fi
      echo "<testsuite><testcase name='task $SLURM_PROCID'/></testsuite>" >"junit-$IMGBUILD_TASK.xml"`);
    const verifying = project.verify();
    const [result] = await project.results(verifying, 0);
    expect(result).toMatchObject({ status: 'passed', counts: { total: 2, passed: 2 } });
    expect(result.image).toMatch(new RegExp(`^${open.host}/.*/staging@sha256:`));
    for (const output of [readFileSync(result.log, 'utf8'), (await verifying.finished).stderr]) {
      expect(output).toContain(`task 0 of 2 is number 0 on n1 in ${result.image}`);
      expect(output).toContain(`task 1 of 2 is number 0 on n2 in ${result.image}`);
    }
    expect(await project.results(project.verify(), 0)).toMatchObject([{ status: 'passed', reused: true }]);
    expect(await project.jobs()).toMatchObject([{ state: 'COMPLETED', name: expect.stringMatching(/^imgbuild-/) }]);
    await project.folder.json('publish');
    await project.folder.json('promote app');
  });

  test('goes through ssh, where text stays text and secrets are in no script or command line', async (context) => {
    const project = await ClusterProject.start(context, closed.host);
    const sshd = await project.slurm.startSshd();
    const token = `to'ken "$HOME" ${randomUUID()}`;
    project.folder.env = { ...sshd.env, TOKEN: token, NOT_PASSED: 'yes' };
    project.logIn(closed.host, LOGIN);
    const script = `printf '%s\\0' "$@" >"$IMGBUILD_RESULTS/args.$IMGBUILD_TASK"
      printf '%s\\0' ${AWKWARD.map((_, i) => `"\${TEXT${i}-unset}"`).join(' ')} >"$IMGBUILD_RESULTS/env.$IMGBUILD_TASK"
      printf %s "$TOKEN" | od -An -v -tx1 | tr -d ' \\n' >"$IMGBUILD_RESULTS/token.$IMGBUILD_TASK"
      echo "the token is $TOKEN"; test -z "$NOT_PASSED"; if env | grep -i password; then exit 1; fi
      ${HOLD}
      echo '<testsuite><testcase name="one"/></testsuite>' >"$IMGBUILD_RESULTS/junit-$IMGBUILD_TASK.xml"`;
    const comment = `it's "one" $(echo argument); *`;
    await project.build('', {
      run: ['sh', '-ec', script, 'sh', ...AWKWARD],
      env: Object.fromEntries(AWKWARD.map((text, i) => [`TEXT${i}`, text])),
      passEnv: ['TOKEN'],
      slurm: { ssh: sshd.destination, dir: `${sshd.dir}/ci jobs`, args: [`--comment=${comment}`] },
    });
    const verifying = project.verify();
    const release = await project.held(verifying);
    const written = (name: string) =>
      project
        .sharedFiles()
        .flatMap((file) => (new RegExp(`/${name}\\.\\d$`).test(file) ? readFileSync(file, 'utf8') : []));
    const text = AWKWARD.map((word) => `${word}\0`).join('');
    expect([...written('args'), ...written('env')]).toEqual([text, text, text, text]);
    expect(written('token').map((hex) => Buffer.from(hex, 'hex').toString())).toEqual([token, token]);
    const { id } = (await project.jobs())[0]!;
    const seen = {
      job: await project.command('scontrol', 'show', 'job', id),
      script: await project.command('scontrol', 'write', 'batch_script', id, '-'),
      running: await commandLines(),
    };
    expect(seen).toEqual({
      job: expect.stringContaining(`Comment=${comment}`),
      script: expect.stringContaining('srun'),
      running: expect.stringContaining('srun'),
    });
    release();

    const [result] = await project.results(verifying, 0);
    expect(result).toMatchObject({ status: 'passed', counts: { total: 2 } });
    const { stdout, stderr } = await verifying.finished;
    const commands = readFileSync(`${project.slurm.state}/commands.log`, 'utf8');
    const log = readFileSync(result.log, 'utf8');
    expect(commands).toMatch(/^sbatch /m);
    expect(log).toContain('the token is ***');
    const left = project
      .sharedFiles()
      .map((file) => readFileSync(file, 'latin1'))
      .join('');
    // The random ends of the secrets read the same however they are quoted.
    const secrets = [token.slice(-36), LOGIN.password.slice(-36), btoa(`${LOGIN.user}:${LOGIN.password}`)];
    const leaks = Object.entries({ ...seen, commands, log, stdout, stderr, left }).filter(([, content]) =>
      secrets.some((secret) => content.includes(secret)),
    );
    expect(leaks.map(([place]) => place)).toEqual([]);
  });

  test('fails when one task fails, without waiting for the others', async (context) => {
    const project = await ClusterProject.start(context, open.host);
    project.folder.write({
      'tests/train.sh': `#!/bin/sh
        if test $IMGBUILD_TASK = 3; then echo "number $IMGBUILD_LOCAL_TASK gives up"; exit 4; fi; sleep 1000`,
    });
    await project.build('/tests/train.sh', { mounts: ['tests:/tests'], slurm: { tasksPerNode: 2 } });
    const [result] = await project.results(project.verify(), 1);
    expect(result).toMatchObject({ status: 'failed', reason: 'exit code 4 in task 3', verdict: expect.any(String) });
    expect(readFileSync(result.log, 'utf8')).toContain('number 1 gives up');
    await project.expectStates('FAILED');
  });

  test('is an error, with no verdict, when someone cancels its job', async (context) => {
    const project = await ClusterProject.start(context, open.host);
    // Tasks that end well on SIGTERM leave only the job's state to tell.
    await project.build(`trap 'exit 0' TERM; ${HOLD}`);
    const verifying = project.verify();
    await project.held(verifying);
    await project.command('scancel', (await project.jobs())[0]!.id);
    const [result] = await project.results(verifying, 1);
    expect(result).toMatchObject({ status: 'error', reason: expect.stringMatching(/cancel/i) });
    expect(result.verdict).toBeUndefined();
  });

  test('fails when it runs for too long, and its job is ended', async (context) => {
    const project = await ClusterProject.start(context, open.host);
    await project.build(HOLD, { timeout: '2s', slurm: { args: ['--hold'] } });
    const verifying = project.verify();
    await verifying.shows('waits in the queue');
    // imgbuild is paused so that the tasks are running when it next looks, however slow the pull is.
    verifying.child.kill('SIGSTOP');
    try {
      await project.command('scontrol', 'release', '1');
      await project.held(verifying);
    } finally {
      verifying.child.kill('SIGCONT');
    }
    expect(await project.results(verifying, 1)).toMatchObject([
      { status: 'failed', reason: 'timed out after 2.0s', verdict: expect.any(String) },
    ]);
    await project.expectStates('CANCELLED');
  });

  test('is an error when its job can never start, is refused, or waits for too long', async (context) => {
    const project = await ClusterProject.start(context, open.host);
    const outcome = async (slurm: object) => {
      await project.build('true', { slurm });
      const [{ status, reason, verdict }] = await project.results(project.verify(), 1);
      expect(verdict).toBeUndefined();
      return `${status}: ${reason}`;
    };
    expect(await outcome({ nodes: 3 })).toMatch(/^error: .*Partition(Config|NodeLimit)/);
    expect(await outcome({ partition: 'absent' })).toMatch(/^error: .*invalid partition/is);
    expect(await outcome({ args: ['--begin=now+1hour'], queueTimeout: '1s' })).toMatch(/^error: .*BeginTime/);
    await project.expectStates('CANCELLED', 'CANCELLED');
  });

  test('is an error when a node is lost, although the other task fails before Slurm notices', async (context) => {
    const project = await ClusterProject.start(context, open.host);
    await project.build(`${HOLD}; exit 1`);
    const verifying = project.verify();
    const release = await project.held(verifying);
    await project.slurm.loseNode();
    release();
    await verifying.shows('task 0: Exited with exit code 1');
    await project.command('scontrol', 'update', 'NodeName=n2', 'State=DOWN', 'Reason=lost');
    const [result] = await project.results(verifying, 1);
    expect(result).toMatchObject({ status: 'error', reason: expect.stringContaining('NODE_FAIL') });
    expect(result.verdict).toBeUndefined();
  });

  test('is tried again after a lost node, which leaves no failed verdict', async (context) => {
    const project = await ClusterProject.start(context, open.host);
    await project.build(`if test "$SLURM_JOB_ID" = 1; then ${HOLD}; fi`, { retries: 1 });
    const verifying = project.verify();
    await project.held(verifying);
    await project.command('scontrol', 'update', 'NodeName=n2', 'State=DOWN', 'Reason=lost');
    await project.command('scontrol', 'update', 'NodeName=n2', 'State=RESUME');
    const [result] = await project.results(verifying, 0);
    expect(result.status).toBe('passed');
    expect(result.flaky).toBeFalsy();
    await project.expectStates('NODE_FAIL', 'COMPLETED');
  });

  test('submits all its cells together, and Ctrl-C cancels those that run and those that wait', async (context) => {
    const project = await ClusterProject.start(context, open.host);
    await project.build(HOLD, { matrix: { MODEL: ['small', 'large'] }, slurm: { args: ['--exclusive'] } });
    const verifying = project.verify();
    await project.held(verifying);
    await project.expectStates('RUNNING', 'PENDING');
    await verifying.shows('job 2 waits in the queue (PENDING, Resources)');
    verifying.child.kill('SIGINT');
    expect((await verifying.finished).code).toBe(130);
    await project.expectStates('CANCELLED', 'CANCELLED');
    expect(project.sharedFiles()).toEqual([]);
  });

  test.for(['running', 'finished'])('adopts the %s job of a command that was killed', async (state, context) => {
    const project = await ClusterProject.start(context, open.host);
    await project.build(
      `${HOLD}; echo '<testsuite><testcase name="one"/></testsuite>' >$IMGBUILD_RESULTS/junit-$IMGBUILD_TASK.xml`,
    );
    const killed = project.verify();
    const release = await project.held(killed);
    killed.child.kill('SIGKILL');
    await killed.finished;
    if (state === 'finished') {
      release();
      await project.expectStates('COMPLETED');
    }
    const again = project.verify();
    await again.shows('adopted job 1');
    await again.shows('holding');
    if (state === 'running') release();
    expect(await project.results(again, 0)).toMatchObject([{ status: 'passed', counts: { total: 2 } }]);
    await project.expectStates('COMPLETED');
  });

  test('is an error, and leaves no login behind, when the pull is refused or sbatch is missing', async (context) => {
    const project = await ClusterProject.start(context, closed.host);
    project.logIn(closed.host, LOGIN);
    await project.build('true', { slurm: { sendLogin: false } });
    expect(await project.results(project.verify(), 1)).toMatchObject([
      { status: 'error', reason: expect.stringContaining('could not start the image') },
    ]);
    await project.build('true');
    project.folder.env = { ...project.folder.env, PATH: process.env.PATH };
    expect(await project.results(project.verify(), 1)).toMatchObject([
      { status: 'error', reason: expect.stringMatching(/sbatch.*slurm\.ssh/) },
    ]);
    expect(project.sharedFiles()).toEqual([]);
  });

  test('replaces the job of a killed command that passed on another value', async (context) => {
    const project = await ClusterProject.start(context, closed.host);
    project.logIn(closed.host, LOGIN);
    project.folder.env = { ...project.folder.env, MODEL: 'small' };
    // The second job waits for the first to end, and needs its login after that.
    await project.build(`if test "$MODEL" = small; then trap 'sleep 1; exit 1' TERM; ${HOLD}; fi; exit 3`, {
      passEnv: ['MODEL'],
      slurm: { args: ['--exclusive'] },
    });
    const killed = project.verify();
    await project.held(killed);
    killed.child.kill('SIGKILL');
    await killed.finished;
    project.folder.env = { ...project.folder.env, MODEL: 'large' };
    expect(await project.results(project.verify(), 1)).toMatchObject([
      { status: 'failed', reason: expect.stringContaining('exit code 3') },
    ]);
    await project.expectStates('CANCELLED', 'FAILED');
    expect(project.sharedFiles()).toEqual([]);
  });

  test('is an error when a report is a link to a file that stays on the node', async (context) => {
    const project = await ClusterProject.start(context, open.host);
    await project.build(
      `cd "$IMGBUILD_RESULTS"; echo '<testsuite><testcase name="one"/></testsuite>' >one.xml; ln -s one.xml latest.xml
      if test "$REPORT" = outside; then ln -s /var/one.xml two.xml; fi`,
      { matrix: { REPORT: ['inside', 'outside'] }, slurm: { nodes: 1 } },
    );
    expect(await project.results(project.verify(), 1)).toMatchObject([
      { status: 'passed', counts: { total: 1 } },
      { status: 'error', reason: expect.stringContaining('two.xml is a link') },
    ]);
  });

  test('says that the nodes cannot pull from the on-disk store, and submits nothing', async (context) => {
    const project = await ClusterProject.start(context);
    await project.build('true');
    expect(await project.results(project.verify(), 1)).toMatchObject([
      { status: 'error', reason: expect.stringContaining('registry') },
    ]);
    expect(await project.jobs()).toEqual([]);
  });
});
