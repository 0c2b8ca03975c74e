import { test } from 'vitest';
import { compareWithBuildKit } from './differential.js';

// test/stress tries every scenario.
test.for(['the whole context', 'edits that keep size and time', "the Dockerfile's OCI labels"])(
  'imgbuild gives the image that plain buildx gives: %s',
  (name) => compareWithBuildKit(name, 'scratch', 2, '1'),
);
