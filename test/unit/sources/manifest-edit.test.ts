import fc from 'fast-check';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { withUpdates } from '../../../src/config/sources/manifest-edit.js';

const [OLD, NEW] = ['a'.repeat(40), 'b'.repeat(40)];
const edit = (text: string | Buffer, commit = NEW, patches: any[] = []) =>
  withUpdates(Buffer.from(text), 'manifest.yaml', [{ name: 'lib', commit, patches }]);

test.each([
  [
    `lib:\n  url: u\n  latest_verified_commit: ${OLD}   # why\n`,
    `lib:\n  url: u\n  latest_verified_commit: ${NEW}   # why\n`,
  ],
  [`lib:\n  url: u\n  latest_verified_commit: "${OLD}"`, `lib:\n  url: u\n  latest_verified_commit: "${NEW}"`],
  [
    'lib:\n  url: u\n  latest_verified_commit:  # none yet\n',
    `lib:\n  url: u\n  latest_verified_commit: ${NEW}  # none yet\n`,
  ],
  [
    'lib:\r\n    url: u\r\n    tracking_ref: main # c\r\n    mode: git-clone\r\n',
    `lib:\r\n    url: u\r\n    tracking_ref: main # c\r\n    latest_verified_commit: ${NEW}\r\n    mode: git-clone\r\n`,
  ],
  ['\ufefflib: { url: u }', `\ufefflib: { url: u, latest_verified_commit: ${NEW} }`],
  ['lib:\n  URL: u', `lib:\n  URL: u\n  latest_verified_commit: ${NEW}`],
])('%j changes only where it must', (before, after) => {
  expect(edit(before).toString()).toBe(after);
});

test('a patch gets its path, and keeps its comment', () => {
  const patches = [
    { key: 'pull/1/head', path: 'patches/lib/PR-1.patch' },
    { key: 'file://own.patch', path: 'own.patch' },
  ];
  const start = `lib:\n  url: u\n  latest_verified_commit: ${NEW}\n  patches:\n`;
  expect(edit(`${start}    pull/1/head: # fixes it\n    file://own.patch:\n`, NEW, patches).toString()).toBe(
    `${start}    pull/1/head: file://patches/lib/PR-1.patch # fixes it\n    file://own.patch:\n`,
  );
});

test('UTF-16 stays UTF-16', () => {
  const text = (commit: string) =>
    Buffer.from(`\ufefflib:\n  url: u\n  latest_verified_commit: ${commit}\n`, 'utf16le');
  expect(edit(text(OLD))).toEqual(text(NEW));
});

test('a pin that an anchor shares is refused', () => {
  const text = `lib:\n  url: u\n  latest_verified_commit: &pin ${OLD}\nother:\n  url: u\n  latest_verified_commit: *pin\n`;
  expect(() => edit(text)).toThrow('shared with another source');
});

test('any commit reads back as that text in a plain YAML parser', () => {
  const commits = fc.oneof(fc.stringMatching(/^[0-9a-f]{40}$/), fc.stringMatching(/^\d{20}[e\d]\d{19}$/));
  fc.assert(
    fc.property(
      commits,
      (commit) => parse(edit('lib:\n  url: u\n', commit).toString()).lib.latest_verified_commit === commit,
    ),
    { seed: 6 },
  );
});
