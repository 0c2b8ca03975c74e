import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { ImgbuildError } from '../../../src/base/errors.js';
import { hashContent } from '../../../src/base/names/digest.js';
import { ARCHITECTURES, archSlug, linuxPlatform, parseArch } from '../../../src/base/names/platform.js';
import {
  formatReference,
  mockRepository,
  parseMockPattern,
  parseReference,
} from '../../../src/base/names/reference.js';
import { hideCredentials, toWebUrl } from '../../../src/base/names/url.js';

const SEEDED = { seed: 1, numRuns: 500 };
const DIGEST = hashContent('');

describe('references', () => {
  test.each([
    ['ubuntu', 'docker.io/library/ubuntu'],
    ['ubuntu:5000', 'docker.io/library/ubuntu:5000'],
    ['index.docker.io/acme/app', 'docker.io/acme/app'],
    ['localhost/app', 'localhost/app'],
    [' Example.COM:5000/a/b:V1 ', 'example.com:5000/a/b:V1'],
    [`[::1]:5000/a:b@${DIGEST}`, `[::1]:5000/a:b@${DIGEST}`],
    ['oci:out/My Store:v1', 'oci:/base/out/My Store:v1'],
  ])('%s is %s', (text, expected) => {
    expect(formatReference(parseReference(text, '/base'))).toBe(expected);
  });

  test.each([
    '',
    'a/B',
    'Acme/app',
    'a//b',
    'a:',
    'a:-b',
    `a:${'b'.repeat(129)}`,
    'a@sha256:12',
    'https://example.com/a',
    'oci:',
  ])('"%s" is refused', (text) => {
    expect(() => parseReference(text)).toThrow('is not an image reference');
  });

  test.each(['{{name}}', '{{ name }}', 'mock', '{{name}}/{{name}}', '../{{name}}', '{{name}}/', 'Mock-{{name}}', ''])(
    '"%s" cannot name the mock repositories',
    (text) => expect(() => parseMockPattern(text)).toThrow(ImgbuildError),
  );

  test.each([
    ['example.com/acme/app', 'example.com/acme/app/mock'],
    ['oci:/store/app', 'oci:/store/mock-app'],
  ])('with a pattern, the mock repository of %s is %s', (real, mock) => {
    const repository = mockRepository(parseReference(real).repository, parseMockPattern('{{ name }}/mock'));
    expect(formatReference({ repository })).toBe(mock);
  });

  test('a pasted password is not repeated', () => {
    expect(() => parseReference('https://me:secret@example.com/a')).toThrow('https://***@example.com/a');
  });

  test('every well-formed reference survives formatting and parsing', () => {
    const segment = fc.stringMatching(/^[a-z0-9]{1,5}((\.|_|__|-|--)[a-z0-9]{1,5}){0,2}$/);
    const repository = fc.record({
      kind: fc.constant('registry' as const),
      host: fc.constantFrom('localhost', '127.0.0.1:5000', '[::1]:80', 'a.example.com'),
      path: fc.array(segment, { minLength: 1, maxLength: 4 }).map((segments) => segments.join('/')),
    });
    const parts = { repository, tag: fc.stringMatching(/^\w[\w.-]{0,127}$/), digest: fc.constant(DIGEST) };
    fc.assert(
      fc.property(fc.record(parts, { requiredKeys: ['repository'] }), (reference) => {
        expect(parseReference(formatReference(reference))).toEqual(reference);
        expect(mockRepository(reference.repository).path.split('/').at(-1)).toMatch(/^mock-/);
      }),
      SEEDED,
    );
  });

  test('any text is refused as wrong usage, or has a normal form that means the same', () => {
    const piece = fc.constantFrom('a', 'b1', 'B', '/', '/', ':', '.', '-', '@', '80', 'localhost', 'docker.io', DIGEST);
    fc.assert(
      fc.property(fc.string({ unit: piece, maxLength: 7 }), (text) => {
        let reference;
        try {
          reference = parseReference(text);
        } catch (error) {
          return error instanceof ImgbuildError && error.kind === 'usage';
        }
        expect(parseReference(formatReference(reference))).toEqual(reference);
        return true;
      }),
      { ...SEEDED, numRuns: 5000 },
    );
  });
});

describe('platforms', () => {
  test.each([
    ['x86_64', 'amd64'],
    ['linux/amd64/v1', 'amd64'],
    ['aarch64', 'arm64'],
    ['linux/aarch64/8', 'arm64'],
    ['arm', 'arm/v7'],
    ['linux/arm/6', 'arm/v6'],
  ])('%s is %s', (text, arch) => {
    expect(parseArch(text)).toBe(arch);
  });

  test.each(['', 'linux', 'windows/amd64', 'arm64/v7', 'constructor'])('"%s" is refused', (text) => {
    expect(() => parseArch(text)).toThrow('unknown architecture');
  });

  test('case, spaces and "linux/" change nothing', () => {
    const spelling = (arch: string) => fc.mixedCase(fc.constantFrom(arch, ` ${arch} `, linuxPlatform(arch)));
    const pairs = fc.constantFrom(...ARCHITECTURES).chain((arch) => fc.tuple(fc.constant(arch), spelling(arch)));
    fc.assert(
      fc.property(pairs, ([arch, text]) => parseArch(text) === arch),
      SEEDED,
    );
  });

  test('no two architectures share a name in tags', () => {
    expect(new Set(ARCHITECTURES.map(archSlug)).size).toBe(ARCHITECTURES.length);
  });
});

test.each(['git@example.com:a/b.git', 'ssh://git@example.com:22/a/b', 'https://me:p@ss@example.com/a/b.git/'])(
  'the remote %s has a web page without credentials',
  (remote) => {
    expect(toWebUrl(remote)).toBe('https://example.com/a/b');
    expect(hideCredentials(`cannot reach ${remote}`)).not.toContain('p@ss');
  },
);
