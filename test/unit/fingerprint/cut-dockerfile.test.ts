import { expect, test } from 'vitest';
import { cutBefore, readArgLabels } from '../../../src/build/shell/cut-dockerfile.js';
import { parseDockerfile } from '../../../src/config/dockerfile/dockerfile.js';

const LINES = [
  'FROM scratch AS one',
  'COPY a .',
  'RUN --mount=type=cache,target=/c --network=none <<END',
  'FROM nothing --mount=x',
  'END',
  'RUN later',
  'FROM one',
  'RUN first',
  'RUN second \\',
  '  --mount=no-flag',
];

const keywords = (text: string) =>
  parseDockerfile(text, 'cut').stages.map(({ name, instructions }) => [name, ...instructions.map(({ rest }) => rest)]);

test.each(['\n', '\r\n'])('a stage ends before the step, and the other stages stay, with %j', (end) => {
  const dockerfile = parseDockerfile(LINES.join(end), 'Dockerfile');
  for (const line of [3, 4, 5]) {
    const cut = cutBefore(dockerfile, line)!;
    expect(cut).toMatchObject({ target: 'one', mounts: ['--mount=type=cache,target=/c'], network: 'none' });
    expect(keywords(cut.text)[0]).toEqual(['one', 'a .']);
    expect(keywords(cut.text)[1]).toHaveLength(3);
  }
  const last = cutBefore(dockerfile, 10)!;
  expect(keywords(last.text)[1]).toEqual([last.target, 'first']);
  expect(last.mounts).toEqual([]);
  expect(cutBefore(dockerfile, 7)).toBeUndefined();
});

test('an empty arg is set, and one without a value is not', () => {
  const labels = { 'dev.imgbuild.arg.A': '=a=b', 'dev.imgbuild.arg.EMPTY': '=', 'dev.imgbuild.arg.UNSET': '', x: '=' };
  expect(readArgLabels(labels)).toEqual({ A: 'a=b', EMPTY: '' });
});
