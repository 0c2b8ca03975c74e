import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

// The registry and Docker's clients otherwise spend much of their time collecting tiny heaps.
const env = { GOGC: '800' };

const project = (name, seconds) => ({
  test: {
    name,
    env,
    include: [`test/${name}/**/*.test.ts`],
    testTimeout: seconds * 1000,
    hookTimeout: seconds * 1000,
    // Files share a process, so that src and its packages load once. A test must undo what it changes there.
    isolate: false,
  },
});

export default defineConfig({
  test: {
    // The default leaves one core idle, and these tests mostly wait for other processes.
    maxWorkers: availableParallelism() + 1,
    projects: [project('unit', 30), project('e2e', 300), project('stress', 600), project('interop', 600)],
  },
});
