import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Progress } from '../../../src/cli/progress.js';
import { BuildOutput } from '../../../src/adapters/docker/build-output.js';

let written: { at: number; line: string }[];
let progress: Progress;
const lines = () => written.map(({ line }) => line);

beforeEach(() => {
  vi.useFakeTimers({ toFake: ['setInterval', 'clearInterval', 'performance'] });
  vi.stubEnv('CI', 'true');
  written = [];
  vi.spyOn(process.stderr, 'write').mockImplementation((text) => {
    written.push({ at: performance.now(), line: String(text).trimEnd() });
    return true;
  });
  progress = new Progress(false);
});

afterEach(() => {
  progress.stop();
  vi.useRealTimers();
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
});

test('a long export is never silent for a minute', () => {
  progress.show({ type: 'image-count', finished: 2, total: 5 });
  progress.show({ type: 'task-start', task: 'jax', message: 'new' });
  progress.show({ type: 'task-step', task: 'jax', message: 'exporting to image' });
  vi.advanceTimersByTime(7 * 60_000);
  progress.show({ type: 'task-step', task: 'jax', message: 'pushing layers' });

  expect(lines().slice(0, 4)).toEqual([
    '> jax: started (new)',
    '  jax: exporting to image',
    'still working after 45.0s, 2 of 5 images finished',
    '  jax (45.0s): exporting to image',
  ]);
  expect(lines().at(-1)).toBe('  jax: pushing layers');
  expect(Math.max(...written.slice(1).map(({ at }, index) => at - written[index]!.at))).toBeLessThan(60_000);
});

test('work that is no task gets a line too, but only after a silence, and not once it has ended', () => {
  vi.advanceTimersByTime(40_000);
  progress.show({ type: 'notice', message: 'planning' });
  vi.advanceTimersByTime(60_000);
  progress.stop();
  vi.advanceTimersByTime(600_000);
  expect(lines()).toEqual(['planning', 'still working after 1m25s']);
});

test("a load's bytes are reported every few seconds, and only when they have changed", () => {
  progress.show({ type: 'task-start', task: 'load jax', message: '9 GB in all' });
  for (const message of ['sending 1 GB', 'sending 2 GB'])
    progress.show({ type: 'task-progress', task: 'load jax', message });
  vi.advanceTimersByTime(20_000);
  expect(lines()).toEqual(['> load jax: started (9 GB in all)', '  load jax: sending 2 GB']);
});

test('a step is named by its command, and each part of an export is named once', () => {
  const output = new BuildOutput();
  const mounts = '--mount=type=cache,target=/root/.cache     --mount=type=bind,"source=a b",target=/b '.repeat(30);
  const steps = [
    `#5 [final 2/3] RUN ${mounts} --network=none     tool --mount=x`,
    '#5 pushing layers',
    '#6 exporting to image',
    '#6 exporting layers 3.0s done',
    '#6 pushing layers',
    '#6 pushing layers 9.1s done',
  ].flatMap((line) => output.read(line) ?? []);
  expect(steps).toEqual(['[final 2/3] RUN tool --mount=x', 'exporting to image', 'pushing layers']);
});

test('a skipped task is shown only if it has a reason, whatever its message says', () => {
  progress.show({ type: 'task-end', task: 'base', outcome: 'skipped', message: 'unchanged: base:latest' });
  progress.show({ type: 'task-end', task: 'jax', outcome: 'skipped', message: 'blocked', reason: 'base failed' });
  expect(lines()).toEqual([expect.stringContaining('jax: blocked')]);
});
