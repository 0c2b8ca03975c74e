import { expect, test } from 'vitest';
import { editDockerfile } from '../../../src/build/dockerfile-edits.js';
import { findDependencies } from '../../../src/build/dockerfile/dependencies.js';
import { explainChange } from '../../../src/build/fingerprint/inputs.js';
import { findStage, parseDockerfile } from '../../../src/config/dockerfile/dockerfile.js';
import { flavor, manifest, START, Subject } from './subject.js';

function editFinal(text: string, args: Record<string, string> = {}, baseEnv: string[] = [], siblings = {}) {
  const dockerfile = parseDockerfile(text, 'Dockerfile');
  const [target, mealkit] = [dockerfile.stages.at(-1)!, findStage(dockerfile, 'mealkit')];
  const dependencies = findDependencies({ dockerfile, target, arch: 'amd64', args, contexts: ['mealkit'] });
  const job = { flavor: { parentContexts: [], siblings, contexts: {} }, recipe: { dockerfile }, mealkit };
  return editDockerfile(job as any, dependencies, baseEnv);
}

test("the mealkit's stage is emptied when it may read a context that the final image does not get", () => {
  const text = 'FROM x AS mealkit\nCOPY --from=tools /a /a\nFROM mealkit\nRUN z';
  expect(editFinal(text, {}, [], { tools: {} }).text).toBe('FROM scratch AS mealkit\n\nFROM mealkit\nRUN z');
  expect(editFinal(text).text).toBeUndefined();
});

test.each([
  ['ARG A=1', 'RUN ./script', ['A']],
  ['ARG A=1 B=2', 'COPY $B /', ['B']],
  ['ARG GIVEN NO_VALUE', 'RUN x', ['GIVEN']],
  ['ARG A=1', 'ARG A\nRUN x', ['A']],
  ['ENV A=1\nARG A=2', 'RUN x', ['A']],
  // These lose nothing, and so keep their fingerprints.
  ['ARG A=1', 'COPY a /\nCMD echo $A', []],
  ['ARG A=1\nENV A=$A', 'RUN x', []],
  ['ARG A=1 GIVEN', 'ARG A=2 GIVEN\nRUN x', []],
])('after %j in the mealkit, %j inherits %j', (mealkit, final, names) => {
  const { inheritedArgs, text } = editFinal(`FROM scratch AS mealkit\n${mealkit}\nFROM mealkit\n${final}`, {
    GIVEN: 'x',
  });
  expect([inheritedArgs, text !== undefined]).toEqual([names, names.length > 0]);
});

test('a stage that only copies from the mealkit inherits nothing', () => {
  const text = 'FROM scratch AS mealkit\nARG A=1\nFROM scratch\nCOPY --from=mealkit / /\nRUN x';
  expect(editFinal(text).inheritedArgs).toEqual([]);
});

test('a variable that an arg reads from the base image is set back first, with its quotes and dollars as text', () => {
  const text = 'FROM x AS mealkit\nRUN y\nARG OLD=$V\nENV V=new\nENV OTHER=1\nFROM mealkit\nRUN z';
  expect(editFinal(text, {}, ['V=a"$b\\']).text?.split('\n')).toEqual([
    'FROM imgbuild.local/mealkit AS mealkit',
    'ENV V="a\\"\\$b\\\\"',
    'ARG OLD=$V',
    'ENV V=new',
    '',
    'FROM mealkit',
    'RUN z',
  ]);
});

test.each([
  ['FROM x AS mealkit\nARG A=1\nONBUILD RUN y', /ONBUILD/],
  ['FROM x AS mealkit\nARG A=${V-unset}\nENV V=1', /V changes after this line/],
  ['FROM x AS on-amd64\nARG A=1\nFROM on-$BUILDARCH AS mealkit', /cannot be worked out/],
])('args that cannot be passed on exactly are refused: %j', (mealkit, cause) => {
  expect(() => editFinal(`${mealkit}\nFROM mealkit\nRUN z`)).toThrow(cause);
});

test.each([
  [
    'FROM --platform=$BUILDPLATFORM \\\n node AS node\nRUN x',
    'FROM --platform=$BUILDPLATFORM  imgbuild.local/image-0 AS node\n\nRUN x',
  ],
  ['FROM node AS a\nFROM a AS node\nRUN x', 'FROM imgbuild.local/image-0 AS a\nFROM a AS node\nRUN x'],
  ['FROM node AS node', undefined],
  ['FROM node:22 AS node\nRUN x', undefined],
])('an image with the name of a stage is renamed: %j', (text, edited) => {
  expect(editFinal(text).text).toBe(edited);
});

test.each([
  ['LABEL org.opencontainers.image.licenses=MIT org.opencontainers.image.title=x', {}, 'licenses title'],
  ['LABEL "${FROM_THE_BASE}.source"=x', {}, 'source'],
  ['LABEL org.opencontainers.image.vendor=x licenses=x', {}, undefined],
  ['LABEL org.opencontainers.image.url=x', { labels: { 'org.opencontainers.image.url': 'y' } }, undefined],
])('%j with %j keeps the labels %j', async (line, keys, kept) => {
  using subject = new Subject(`${START}\n${line}`, flavor(keys));
  const { 'own-labels': own, ...released } = await subject.inputs();
  expect(own).toBe(kept);
  if (own) expect(explainChange(released, { ...released, 'own-labels': own })).toContain("Dockerfile's own labels");
});

test.each([
  ['FROM scratch AS sources', ['jax'], true],
  ['FROM scratch AS sources', [], false],
  ['FROM scratch AS sources\nCOPY a /', ['jax'], false],
])('%j with the sources %j is replaced by the context: %s', async (stage, sources, isReplaced) => {
  using subject = new Subject(`${stage}\nFROM scratch\nCOPY --from=sources / /`, {
    ...flavor({ sources }),
    ...manifest('1'),
  });
  expect(Object.keys(await subject.inputs()).some((key) => /^stage .* sources$/.test(key))).toBe(!isReplaced);
});

test.each([
  ['before the first FROM', `ARG A=xx\n${'ARG A=$A$A\n'.repeat(39)}FROM scratch`, 20],
  [
    'in a stage',
    `FROM scratch\nENV A0=xx\n${Array.from({ length: 39 }, (_, n) => `ARG A${n + 1}=$A${n}$A${n}`).join('\n')}`,
    21,
  ],
])('an arg that doubles %s is refused at its line', async (_, text, line) => {
  using subject = new Subject(text);
  await expect(subject.fingerprint()).rejects.toThrow(`app.Dockerfile:${line}: a value here expands to more than`);
});

test('args may not set the arg that baseArg names', async () => {
  using subject = new Subject(
    'ARG ROOT\nFROM $ROOT',
    flavor({ baseArg: 'ROOT', args: { ROOT: 'x', BASE_IMAGE: 'y' } }),
  );
  await expect(subject.fingerprint()).rejects.toThrow('imgbuild sets ROOT itself');
});
