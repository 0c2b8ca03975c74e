import { execFileSync } from 'node:child_process';
import { chmodSync, mkdirSync, rmSync, statSync, symlinkSync, utimesSync } from 'node:fs';
import type { Folder } from '../../support/project.js';

/** One feature of Dockerfiles, with edits that may or may not reach the image. */
export interface Scenario {
  /** The Dockerfile after its first FROM. `@` is text that `retext` replaces. */
  body: string;
  /** What comes before that FROM. */
  head?: string;
  /** That FROM's name for its stage. */
  stage?: string;
  changes: Change[];
}

export interface Subject {
  folder: Folder;
  text: string;
  args: Record<string, string>;
  labels: Record<string, string>;
}

/** Gives a description of what it did. */
export type Change = (subject: Subject, pick: <T>(choices: readonly T[]) => T, serial: number) => string;

export const FILES = [
  'a.txt',
  'b.txt',
  'c.log',
  'a+b',
  'aab',
  'x(1).txt',
  'd/e.txt',
  'd/f.log',
  'd/g/h.txt',
  'o/p.txt',
];
export const LINKS = { link: 'a.txt', dirlink: 'd', 'd/up': '../o/p.txt' };
const PATTERNS = [
  ...['*', '*.txt', '**/*.txt', '**.txt', '**/*.log', 'd', 'd/', '/d/g', './d/e.txt', 'd/*', 'd/**', '*/g', '**/g'],
  ...[
    'a+b',
    'c++',
    'x(1).txt',
    '[ab].txt',
    '[^a].txt',
    '?.log',
    'a\\.txt',
    ' b.txt ',
    'd/g/h.txt',
    '**',
    'o',
    '#a.txt',
  ],
];

const edit =
  (...files: string[]): Change =>
  ({ folder }, pick, serial) => {
    const file = pick(files);
    folder.write({ [file]: `edit ${serial}` });
    return `write ${file}`;
  };
const inContext = (...files: string[]) => edit(...files.map((file) => `context/${file}`));
const anyFile = inContext(...FILES);
/** Other content, with the same size and the same time to the nanosecond. */
const unseen =
  (...files: string[]): Change =>
  ({ folder }, pick, serial) => {
    const file = pick(files);
    execFileSync('cp', ['-p', folder.file(file), folder.file('before')]);
    const { size } = statSync(folder.file(file));
    folder.write({ [file]: String(serial).padStart(size, '#').slice(-size) });
    execFileSync('touch', ['-r', folder.file('before'), folder.file(file)]);
    return `write ${file}, keeping its size and time`;
  };
const anyUnseen = unseen(...FILES.map((file) => `context/${file}`));
const add = inContext('new.txt', 'd/new.txt', 'd/g/new.log', '.hidden', 'd/.hidden');
const chmod: Change = ({ folder }, pick) => {
  const [file, mode] = [pick([...FILES, 'd', 'd/g']), pick([0o700, 0o755, 0o775, 0o1755])];
  chmodSync(folder.file(`context/${file}`), mode);
  return `chmod ${mode.toString(8)} ${file}`;
};
const touch: Change = ({ folder }, pick, serial) => {
  utimesSync(folder.file(`context/${pick(FILES)}`), serial, serial);
  return 'touch';
};
const makeFolder: Change = ({ folder }, pick, serial) => {
  mkdirSync(folder.file(`context/${pick(['', 'd/'])}empty${serial}`));
  return 'add an empty folder';
};
const rename: Change = ({ folder }, _pick, serial) => {
  rmSync(folder.file('context/d/moving'), { recursive: true, force: true });
  folder.write({ [`context/d/moving/${serial}`]: 'same' });
  return 'rename a file';
};
const relink: Change = ({ folder }, pick) => {
  const [link, target] = pick([
    ...['b.txt', '/d/e.txt', 'dirlink/e.txt', '../../a.txt'].map((to) => ['link', to] as const),
    ...['../b.txt', 'g/h.txt', '/o/p.txt'].map((to) => ['d/up', to] as const),
  ]);
  rmSync(folder.file(`context/${link}`));
  symlinkSync(target, folder.file(`context/${link}`));
  return `link ${link} to ${target}`;
};
const ignore =
  (file: string): Change =>
  ({ folder }, pick) => {
    const lines = Array.from(
      { length: pick([0, 1, 2, 3, 4, 5]) },
      (_, at) => pick(['', at ? '!' : '']) + pick(PATTERNS),
    );
    folder.write({ [file]: lines.join(pick(['\n', '\r\n'])) });
    return `${file}: ${JSON.stringify(lines)}`;
  };
const retext: Change = (subject, _pick, serial) => `text ${(subject.text = `t${serial}`)}`;
const arg =
  (name: string, ...values: string[]): Change =>
  ({ args }, pick, serial) =>
    `arg ${name}=${(args[name] = values.length > 0 ? pick(values) : `v${serial}`)}`;
const label: Change = ({ labels }, _pick, serial) => `label ${(labels.own = `l${serial}`)}`;

const TREE = [anyFile, anyUnseen, anyUnseen, add, chmod, touch, makeFolder, rename, relink];
const IGNORES = [ignore('context/.dockerignore'), ignore('recipe/subject.Dockerfile.dockerignore')];
const [a, b, p] = [inContext('a.txt'), inContext('b.txt'), inContext('o/p.txt')] as const;

export const SCENARIOS: Record<string, Scenario> = {
  'the whole context': { body: 'COPY . /out/', changes: [...TREE, ...IGNORES, label] },
  'edits that keep size and time': {
    body: 'COPY a.txt /out/\nCOPY --from=extra top /out/',
    changes: [unseen('context/a.txt', 'extra/top')],
  },
  "a mealkit's args": {
    head: 'ARG GLOBAL=g',
    stage: 'mealkit',
    body: 'ARG GLOBAL GIVEN\nARG NOTE=@ FILE=a.txt\nENV PATH=/$NOTE:$PATH\nARG SEEN=$PATH\nFROM mealkit AS final\nCOPY $FILE /out/\nRUN env | sort | grep -v -e ^HOSTNAME -e ^OTEL -e ^TRACE >/out/env',
    changes: [retext, arg('GIVEN'), arg('GLOBAL'), arg('FILE', 'a.txt', 'b.txt'), a],
  },
  "the Dockerfile's OCI labels": {
    stage: 'mealkit',
    body: 'ARG OCI=org.opencontainers.image\nLABEL $OCI.licenses=@ "org.opencontainers.image.source"=s\nFROM mealkit\nLABEL org.opencontainers.image.description a @',
    changes: [retext, label],
  },
  'ignore rules': { body: 'COPY . /out/', changes: [anyFile, anyFile, IGNORES[0]!] },
  'folders and wildcards': { body: 'COPY d /out/d\nCOPY *.txt ?.lo[g] /out/\nADD */g/* /out/g/', changes: TREE },
  links: {
    body: 'COPY link /out/1\nCOPY dirlink/g /out/2',
    changes: [a, b, relink, inContext('d/e.txt', 'd/g/h.txt')],
  },
  'a link that a double star matches': { body: 'COPY d/** /out/', changes: [p, p, relink] },
  'bind mounts': {
    body: 'RUN --mount=src=d/g,target=/m --mount=type=bind,source=link,target=/l cp -a /m /out && cp /l /out/l',
    changes: [a, b, relink, chmod, inContext('d/g/h.txt', 'd/g/new.log')],
  },
  'named contexts': {
    body: 'COPY --from=extra sub /out/\nRUN --mount=from=extra,source=top,target=/m cp /m /out/top',
    changes: [edit('extra/top', 'extra/sub/in', 'extra/sub/new', 'extra/other')],
  },
  'args that name files': {
    head: 'ARG FILE=a.txt\nARG UNUSED',
    body: 'ARG FILE\nARG DIR\nENV SRC=${FILE}\nCOPY ["${SRC}", "/out/1"]\nARG NOTE=@\nLABEL note=$NOTE dir=${DIR:-none}',
    changes: [a, b, arg('FILE', 'a.txt', 'b.txt'), arg('DIR'), arg('NOTE'), arg('UNUSED'), retext],
  },
  'stages chosen by an arg': {
    head: 'ARG PICK=one\nFROM scratch AS one\nCOPY a.txt /f\nFROM scratch AS two\nCOPY b.txt /f\nLABEL t=@\nFROM ${PICK} AS picked',
    body: 'COPY --from=picked /f /out/f\nCOPY --from=0 /f /out/first',
    changes: [a, b, retext, arg('PICK', 'one', 'two', 'TWO')],
  },
  heredocs: {
    body: 'COPY <<-E"O"F /out/1\n\t# @\n\tfrom x import y\n\tEOF\nRUN cat 3<<ONE >/out/2 <&3\n# @\nONE\nCOPY a.txt /out/',
    changes: [retext, a],
  },
  'text that looks like a heredoc': {
    body: 'RUN echo "a <<EOF b" $((1 << 2)) >/shift\nCOPY a.txt /out/\nLABEL t=@',
    changes: [a, retext],
  },
  'continued lines': {
    body: 'co\\\npy a.txt \\  \n# @\n\n  b.txt /out/\nRUN echo \\\\\nCOPY o /out/o',
    changes: [a, b, p, retext],
  },
  'ONBUILD triggers': {
    head: 'FROM scratch AS early\nONBUILD ARG LATE\nONBUILD COPY b.txt /f\nONBUILD COPY <<EOF /g\n# @ $LATE\nEOF\nFROM early AS late',
    body: 'COPY --from=late / /out/',
    changes: [b, retext, arg('LATE')],
  },
  config: { body: 'ENV A=@\nARG WHO=root\nUSER $WHO\nCMD ["@"]', changes: [retext, arg('WHO'), label] },
};
