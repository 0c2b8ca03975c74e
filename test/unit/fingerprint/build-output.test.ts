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

function failureAfter(...lines: string[]) {
  const output = new BuildOutput();
  for (const line of lines) output.read(line);
  return output.failure(1);
}

const STEP_EXIT = 'process "/bin/sh -c make" did not complete successfully: exit code: 2';

test.each([
  [STEP_EXIT, 'make: *** [all] Error 1', true],
  [STEP_EXIT, 'unknown flag: --fast', true],
  [STEP_EXIT, 'exec /bin/sh: exec format error', false],
  [STEP_EXIT, 'tar: write error: No space left on device', false],
  ['failed to compute cache key: failed to calculate checksum of ref a::b: "/setup.py": not found', '', true],
  ['failed to push registry/a:b: 403 Forbidden', '', false],
  ['write /var/lib/docker/tmp/a: no space left on device', '', false],
  ['Cannot connect to the Docker daemon at unix:///var/run/docker.sock. Is the docker daemon running?', '', false],
])('"%s" after the output "%s" is the fault of the recipe: %s', (error, printed, isRecipeFault) => {
  const lines = ['#5 [1/1] RUN make', `#5 0.1 ${printed}`, `#5 ERROR: ${error}`, `ERROR: failed to solve: ${error}`];
  expect(failureAfter(...lines).isRecipeFault).toBe(isRecipeFault);
});

test.each([
  ['unknown blob', 'push'],
  ['received unexpected HTTP status: 502 Bad Gateway', 'push'],
  ['blob upload unknown', 'push'],
  ['Put "https://registry/v2/a/blobs/uploads/b": EOF', 'push'],
  ['Get "https://registry/v2/": net/http: request canceled (Client.Timeout exceeded while awaiting headers)', 'push'],
  ['denied: permission_denied: write_package', undefined],
  ['unauthorized: authentication required', undefined],
])('the engine\'s push error "%s" is transient: %s', (error, transient) => {
  const heading = '#5 pushing registry/a:b with docker';
  expect(failureAfter(heading, `#5 ERROR: ${error}`, `ERROR: ${error}`).transient).toBe(transient);
  // buildx asks for the digest once that step is done.
  expect(failureAfter(heading, '#5 DONE 1s', `ERROR: Error response from daemon: ${error}`).transient).toBe(transient);
});

test('BuildKit\'s push is tried again after "unknown blob" too', () => {
  expect(failureAfter('ERROR: failed to solve: failed to push registry/a:b: unknown blob').transient).toBe('push');
});
