import { chmodSync, mkdirSync, rmSync, symlinkSync, utimesSync } from 'node:fs';
import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { parseIgnoreRules } from '../../../src/build/fingerprint/ignore-file.js';
import { ANY_FOLDERS, compileLinear } from '../../../src/build/fingerprint/linear-match.js';
import { DOCKERFILE, flavor, START, Subject } from './subject.js';

const ALL = 'a b d/e d/g/h';

describe('the files that count', () => {
  test.each([
    ['COPY a /x', 'a'],
    ['add --chmod=755 ./a /b /x/', 'a b'],
    ['COPY ["a", "d/g", "/x/"]', 'a d/g/h'],
    ['COPY ../../a /x', 'a'],
    ['COPY . /x', ALL],
    ['COPY */e /x/', 'd/e'],
    ['COPY a* d/g/? /x/', 'a d/g/h'],
    ['COPY a \\\n# b\n\n  d/e /x/', 'a d/e'],
    ['RUN cat a b', ''],
    ['RUN --mount=target=/m true', ALL],
    ['RUN --mount=type=bind,source=a,target=/m --mount=src=d/g,dst=/n true', 'a d/g/h'],
    ['RUN --mount=type=cache,target=/m --mount=type=secret,id=a true', ''],
    ['ARG F=a\nENV G=$F\nCOPY ${G} /x', 'a'],
    ['ARG TARGETARCH\nCOPY ${TARGETARCH:+b} /x', 'b'],
    ['COPY $FROM_THE_BASE /x', ALL],
    ['ARG F=a\nARG F=b G=$F\nCOPY $G /x', ALL],
    ['ADD https://files.example/x $FROM_THE_BASE /x/', ALL],
    ['COPY <<EOF /x\nCOPY a /x\nEOF\nCOPY b /x', 'b'],
    ['COPY <<-E"O"F /x\n\tEOF\nCOPY b /x', 'b'],
    ['RUN cat 3<<EOF\nfrom x import y\nEOF\nCOPY b /x', 'b'],
    ['RUN echo "x <<EOF y" $((1 <<2))\nCOPY b /x', 'b'],
    ['RUN echo \\\\\nCOPY b /x', 'b'],
    ['COPY a /x\nFROM scratch\nCOPY b /x', 'b'],
    ['COPY a /x\nFROM scratch\nCOPY --from=0 /x b', 'a'],
    ['COPY a /x\nFROM scratch AS final\nRUN --mount=from=Late,dst=/m x\nFROM scratch AS late\nCOPY b /x', 'b'],
    ['ONBUILD COPY a /x', ''],
    ['FROM scratch AS early\nONBUILD COPY a /x\nFROM early', ALL],
  ])('%j reads %j', async (body, files) => {
    using subject = new Subject(`${START}\n${body}\n`);
    expect(await subject.filesRead()).toBe(files);
  });

  test('follow the escape directive, with a byte order mark and Windows line ends', async () => {
    using subject = new Subject(`\uFEFF# escape=\`\r\n${START}\r\nRUN dir c:\\\r\nCOPY a \`\r\n b /x/\r\n`);
    expect(await subject.filesRead()).toBe('a b');
  });

  test('include only what is read of a named context, under its own ignore file', async () => {
    const files = { ...flavor({ contexts: { extra: 'dockerfiles/d' } }), 'dockerfiles/.dockerignore': 'd' };
    using subject = new Subject(`${START}\nCOPY --from=extra g /x`, files);
    expect(await subject.filesRead()).toBe('d/g/h');
    subject.write({ 'dockerfiles/d/.dockerignore': 'g/new' });
    expect(await subject.filesRead(['d/g/new'])).toBe('');
  });

  test.each([
    ['link', 'link', 'a', 'a'],
    ['link/h', 'link', '/d/g', 'd/g/h'],
    ['d/link', 'd/link', '../../../b', 'b'],
    ['d/**', 'd/link', '../a', 'a d/e d/g/h'],
    ['d', 'd/link', '../a', 'd/e d/g/h'],
    ['link', 'link', 'link', ALL],
  ])('COPY %s, where %s links to %s, reads %j', async (source, link, target, files) => {
    using subject = new Subject(`${START}\nCOPY ${source} /x`);
    symlinkSync(target, subject.file(`dockerfiles/${link}`));
    expect(await subject.filesRead()).toBe(files);
  });

  test.each([0, 250])('count by name, content, mode and link target, not time, among %i others', async (others) => {
    const crowd = Array.from({ length: others }, (_, index) => [`dockerfiles/d/${index}`, '']);
    using subject = new Subject(`${START}\nCOPY d /x`, Object.fromEntries(crowd));
    const at = (file: string) => subject.file(`dockerfiles/d/${file}`);
    expect(await subject.isRebuiltBy(() => utimesSync(at('e'), 1, 1))).toBe(false);
    for (const change of [
      () => subject.write({ 'dockerfiles/d/e': 'd/E' }),
      () => chmodSync(at('e'), 0o755),
      () => chmodSync(at('g'), 0o700),
      () => mkdirSync(at('empty')),
      () => symlinkSync('e', at('link')),
      () => [rmSync(at('link')), symlinkSync('g', at('link'))],
      () => rmSync(at('g/h')),
    ]) {
      expect(await subject.isRebuiltBy(change), String(change)).toBe(true);
    }
  });

  test('give two trees one fingerprint exactly when they are equal, wherever they are', async () => {
    const tree = fc.dictionary(fc.constantFrom('x', 'x y', 's/x', '__proto__'), fc.constantFrom('', '1'), {
      maxKeys: 2,
    });
    const fingerprintOf = async (files: Record<string, string>) => {
      const placed = Object.entries(files).map(([name, text]) => [`dockerfiles/d/${name}`, text]);
      using subject = new Subject(`${START}\nCOPY d /x`, Object.fromEntries(placed));
      return await subject.fingerprint();
    };
    const spell = (files: object) => JSON.stringify(Object.entries(files).sort());
    await fc.assert(
      fc.asyncProperty(tree, tree, async (left, right) => {
        expect((await fingerprintOf(left)) === (await fingerprintOf(right))).toBe(spell(left) === spell(right));
      }),
      { seed: 1, numRuns: 40 },
    );
  });
});

describe('.dockerignore', () => {
  test.each([
    ['d\n!d/g/h', undefined, 'a b d/g/h'],
    ['a', 'b', 'a d/e d/g/h'],
    ['a', '', ALL],
  ])('%j, with %j beside the Dockerfile, leaves %j', async (own, beside, files) => {
    using subject = new Subject(`${START}\nCOPY . /x`, { 'dockerfiles/.dockerignore': own });
    if (beside !== undefined) subject.write({ [`${DOCKERFILE}.dockerignore`]: beside });
    expect(await subject.filesRead()).toBe(files);
  });

  test.each([
    ['*.log', 'a.log a.log/x', 'd/a.log A.LOG'],
    ['**/*.log', 'a.log d/e/a.log', 'alog'],
    [' /d/ \r\n./e', 'd d/x e', 'x/d'],
    ['#a\n #b', '#b', '#a'],
    ['c++\na+b\n(x)*\n{y,z}?', 'c++ a+b (x)1 {y,z}1', 'c aab x1 y1'],
    ['*\n!**.txt', 'a.log', 'a.txt d/a.txt'],
    ['[^a]\n\\*\n\\-?', 'b * -x', 'a xx'],
    ['d/**', 'd/x d/x/y', 'd'],
    ['d\n!d/keep\nd/keep/not', 'd/x d/keep/not', 'd/keep d/keep/x'],
    ['d\n!d/keep\nd', 'd/x', 'd/keep'],
  ])('%j drops %j and keeps %j', (text, dropped, kept) => {
    const { ignores } = parseIgnoreRules(text);
    expect(`${dropped} ${kept}`.split(' ').filter(ignores).join(' ')).toBe(dropped);
  });

  test('an empty file beside a Dockerfile that names a frontend counts as missing', async () => {
    using subject = new Subject(`# syntax=docker/dockerfile:1\n${START}\nCOPY . /x`, {
      'dockerfiles/.dockerignore': 'a',
      [`${DOCKERFILE}.dockerignore`]: '',
    });
    expect(await subject.filesRead()).toBe('b d/e d/g/h');
  });

  test.each(['*a', '**a', '**/a', '*?', '*'])('a line of %j, ten times over, comes to an end', (part) => {
    const { ignores } = parseIgnoreRules(`${part.repeat(10)}*b`);
    const folders = `${'a'.repeat(60)}/`.repeat(part.includes('**') ? 12 : 0);
    expect(['b', 'c'].map((end) => ignores(`${folders}${'a'.repeat(200)}${end}`))).toEqual([true, false]);
  });

  test('many stars match what a regular expression does', () => {
    const step = fc.constantFrom('a', 'b', '/', '[^/]', '[^/]*', '[^/]*', '.*', ANY_FOLDERS, '\\*', '[a*]');
    const text = fc.string({ unit: fc.constantFrom('a', 'b', '/', '*', '😀'), maxLength: 6 });
    fc.assert(
      fc.property(fc.array(step, { maxLength: 8 }), text, (steps, file) => {
        const source = steps.join('');
        expect(compileLinear(source)(file)).toBe(new RegExp(`^${source}$`, 'u').test(file));
      }),
      { seed: 1, numRuns: 3000 },
    );
  });
});
