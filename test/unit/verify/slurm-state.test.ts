import { describe, expect, test } from 'vitest';
import { followJob } from '../../../src/adapters/slurm/follow.js';
import {
  findFailedTask,
  judgeJob,
  parseSacct,
  parseScontrol,
  type JobReport,
  type JobState,
} from '../../../src/adapters/slurm/job-state.js';
import { failure } from '../../../src/base/errors.js';

const LIMITS = { timeout: 60, queueTimeout: 100 };
const FAILED_TASK = { failedTask: { rank: 1, exitCode: 4 } };

function report(state: string, slurm: Partial<JobState> = {}, more: Partial<JobReport> = {}): JobReport {
  return { slurm: { state, exitCode: '0:0', runSeconds: 5, ...slurm }, startedTasks: 2, ...more };
}

describe("a job's outcome", () => {
  test.for<[string, JobReport, string]>([
    ['completed', report('COMPLETED'), 'passed'],
    ['completed, but ended by a signal', report('COMPLETED', { exitCode: '0:9' }), 'lost'],
    ['completed too late', report('COMPLETED', { runSeconds: 61 }), 'failed'],
    ['a failed task', report('FAILED', { exitCode: '4:0' }, FAILED_TASK), 'failed'],
    [
      'a task that failed before the other started',
      report('FAILED', {}, { ...FAILED_TASK, startedTasks: 1 }),
      'failed',
    ],
    ['an image that was not pulled', report('FAILED', { exitCode: '255:0' }, { startedTasks: 0 }), 'lost'],
    ['tasks that were ended from outside', report('FAILED', { exitCode: '143:0' }), 'lost'],
    ['cancelled, with a good exit code', report('CANCELLED', {}, { scriptExitCode: 0 }), 'lost'],
    ['a lost node, which made a task fail', report('NODE_FAIL', {}, FAILED_TASK), 'lost'],
    ['pre-empted', report('PREEMPTED', { runSeconds: 61 }), 'lost'],
    ["Slurm's time limit", report('TIMEOUT'), 'failed'],
    ['out of time while the image was pulled', report('TIMEOUT', {}, { startedTasks: 0 }), 'lost'],
    ['out of memory', report('OUT_OF_MEMORY'), 'failed'],
    ['out of time during the pull', report('RUNNING', { runSeconds: 61 }, { startedTasks: 0 }), 'lost'],
    ['out of memory during the pull', report('OUT_OF_MEMORY', {}, { startedTasks: 0 }), 'lost'],
    ['completed, with no trace of a task', report('COMPLETED', {}, { startedTasks: 0 }), 'lost'],
    ['completed, although a task failed', report('COMPLETED', {}, FAILED_TASK), 'failed'],
    ['running', report('RUNNING', { runSeconds: 60 }), 'running'],
    ['running for too long', report('RUNNING', { runSeconds: 61 }), 'failed'],
    ['completing, in a state that is not shown yet', report('COMPLETING', { runSeconds: 61 }), 'running'],
    ['a state of a later Slurm', report('SOMETHING_NEW'), 'running'],
    ['waiting for nodes', report('PENDING', { reason: 'Resources' }), 'waiting'],
    ["waiting for the user's other jobs", report('PENDING', { reason: 'QOSMaxJobsPerUserLimit' }), 'waiting'],
    ['too large for its partition', report('PENDING', { reason: 'PartitionNodeLimit' }), 'lost'],
    ['too large for one of two', report('PENDING', { reason: 'PartitionNodeLimit', partitions: 'a,b' }), 'waiting'],
    ['too long for its QOS', report('PENDING', { reason: 'QOSMaxWallDurationPerJobLimit' }), 'lost'],
    ['forgotten after it passed', { scriptExitCode: 0, startedTasks: 2 }, 'passed'],
    ['forgotten after a task failed', { scriptExitCode: 4, startedTasks: 2, ...FAILED_TASK }, 'failed'],
    ['forgotten before its end', { startedTasks: 2, ...FAILED_TASK }, 'lost'],
  ])('%s', ([, given, kind]) => {
    expect(judgeJob(given, LIMITS, 0).kind).toBe(kind);
  });

  test('the queue has its own time-out', () => {
    const pending = report('PENDING', { reason: 'Priority' });
    expect(judgeJob(pending, LIMITS, 99)).toEqual({
      kind: 'waiting',
      message: 'waits in the queue (PENDING, Priority)',
    });
    expect(judgeJob(pending, LIMITS, 100).kind).toBe('lost');
    expect(judgeJob(report('RUNNING'), LIMITS, 1000).kind).toBe('running');
  });
});

test("a job's comment is not taken for its state", () => {
  const line =
    'JobId=7 JobName=imgbuild-a JobState=FAILED Reason=None DerivedExitCode=0:0 ExitCode=4:0 RunTime=1-02:03:04 ' +
    'Partition=main Comment=x JobState=COMPLETED ExitCode=0:0';
  expect(parseScontrol(line)).toEqual({ state: 'FAILED', exitCode: '4:0', runSeconds: 93_784, partitions: 'main' });
});

test('sacct says who cancelled a job', () => {
  expect(parseSacct('CANCELLED by 1000|0:0|00:01:02')).toEqual({ state: 'CANCELLED', exitCode: '0:0', runSeconds: 62 });
  expect(parseSacct('')).toBeUndefined();
});

test('a job is followed past a dropped connection, and to the end of its log', async () => {
  const answers = [
    { report: report('RUNNING'), log: Buffer.from('one '), hasMoreLog: true },
    undefined,
    { report: report('COMPLETED'), log: Buffer.from('two '), hasMoreLog: true },
    { report: report('COMPLETED'), log: Buffer.from('three'), hasMoreLog: false },
  ];
  const poll = () => {
    const answer = answers.shift();
    return answer ? Promise.resolve(answer) : Promise.reject(failure('slurm-failed', 'connection reset'));
  };
  const [log, states] = [[] as Buffer[], [] as string[]];
  const listener = { onLog: (bytes: Buffer) => log.push(bytes), onState: (state: string) => states.push(state) };
  const end = await followJob({ poll }, '7', LIMITS, new AbortController().signal, listener);
  expect(end).toEqual({ outcome: { kind: 'passed' }, isCutShort: false });
  expect(Buffer.concat(log).toString()).toBe('one two three');
  expect(states).toEqual(['is running', 'is out of reach for now: connection reset']);
});

test.each([
  [[0, 143, 0, 4], 3],
  [[0, 143], 1],
  [[0, 0], undefined],
])('of tasks that exit with %j, the one to blame is %s', (codes, rank) => {
  expect(findFailedTask(codes.map((exitCode, index) => ({ rank: index, exitCode })))?.rank).toBe(rank);
});
