import { expect, test } from 'vitest';
import { BuildOutput } from '../../../src/adapters/docker/build-output.js';

test.each([
  [
    'pushing registry/a:b with docker',
    'unexpected status from HEAD request to http://registry/v2/a/manifests/b: 500 Internal Server Error',
    'push',
  ],
  ['exporting to image', 'failed to push registry/a:b: 429 Too Many Requests', 'push'],
  [
    '[internal] load metadata for a',
    'a: failed to resolve source metadata for a: read: connection reset by peer',
    'pull',
  ],
  ['exporting to image', 'failed to push registry/a:b: 403 Forbidden', undefined],
  [
    '[1/1] RUN curl',
    'process "/bin/sh -c curl failed to fetch 503" did not complete successfully: exit code: 22',
    undefined,
  ],
])('a failure in "%s" that says "%s" is transient: %s', (step, error, transient) => {
  const output = new BuildOutput();
  for (const line of [`#5 ${step}`, `#5 ERROR: ${error}`, `ERROR: failed to solve: ${error}`]) output.read(line);
  expect(output.failure(1).transient).toBe(transient);
});
