import { defineConfig } from 'vitest/config';

const project = (name, seconds) => ({
  test: { name, include: [`test/${name}/**/*.test.ts`], testTimeout: seconds * 1000, hookTimeout: seconds * 1000 },
});

export default defineConfig({
  test: {
    // The default leaves one core idle, and these tests mostly wait for other processes.
    maxWorkers: '100%',
    projects: [project('unit', 30), project('e2e', 300), project('interop', 300)],
  },
});
