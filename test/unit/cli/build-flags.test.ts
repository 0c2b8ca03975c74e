import { afterAll, expect, test } from 'vitest';
import { warningAbout } from '../../../src/base/events.js';
import { hostArch } from '../../../src/base/names/platform.js';
import { RepeatedMessages } from '../../../src/cli/repeated-messages.js';
import { call } from '../../support/in-process.js';
import { Folder } from '../../support/project.js';

const project = new Folder({
  'imgbuild.yaml': {},
  'flavors/app.yaml': { image: 'scratch', args: { A: '1' }, volatileArgs: { V: '1' } },
  'dockerfiles/app.Dockerfile': 'ARG BASE_IMAGE\nFROM ${BASE_IMAGE}\nARG A V OTHER MY_TOKEN\n',
});
project.env = { OTHER: 'x', MY_TOKEN: 'made-up-value' };
afterAll(() => project.remove());

const plan = (flags: string) => call(project, `plan --arch native app ${flags}`.trim());
const fingerprint = async (flags: string): Promise<string> => (await plan(flags)).images[0].fingerprint;

test("--arch native is this machine's, and leaves the name after it alone", async () => {
  expect((await plan('')).images).toMatchObject([{ flavor: 'app', arch: hostArch() }]);
});

test('--build-arg counts in the fingerprint, also for a volatile arg, unless it repeats the value', async () => {
  const flags = ['A=2', 'A=${NOT_SET}', 'V=2', 'OTHER', 'OTHER='].map((arg) => `--build-arg ${arg}`);
  expect(new Set(await Promise.all(['', ...flags].map(fingerprint))).size).toBe(6);
  expect(await fingerprint('--build-arg A=1')).toBe(await fingerprint(''));
});

test.each([
  ['a tag', { tags: { final: 'v{{args.A}}' } }, true],
  ['a label', { labels: { a: '{{args.A}}' } }, true],
  ['an annotation', { annotations: { a: '{{args.A}}' } }, true],
  ['nothing', {}, false],
])('an arg that only another stage reads, and that %s holds', async (_, keys, counts) => {
  using folder = new Folder({
    'imgbuild.yaml': {},
    'flavors/app.yaml': { image: 'scratch', args: { A: '1' }, ...keys },
    'dockerfiles/app.Dockerfile': 'ARG BASE_IMAGE\nFROM scratch AS other\nARG A\nFROM ${BASE_IMAGE}\n',
  });
  const [plain, same, changed] = await Promise.all(
    ['', ' --build-arg A=1', ' --build-arg A=2'].map(
      async (flag) => (await call(folder, `plan app --arch native${flag}`)).images[0].fingerprint,
    ),
  );
  expect([same === plain, changed !== plain]).toEqual([true, counts]);
});

test.each([
  ['--build-arg OTHRE=1', 'unused-override', /declares the arg OTHRE/],
  ['--build-arg BASE_IMAGE=x', 'invalid-option', /sets BASE_IMAGE itself/],
  ['--build-arg BUILD_DATE=x', 'invalid-option', /sets BUILD_DATE itself/],
  ['--build-arg =1', 'invalid-option', /needs the name/],
  ['--build-arg V', 'unset-variable', /has no value/],
  ['--build-arg MY_TOKEN=made-up-value', 'invalid-option', /seems to hold a secret/],
  ['--root-image oci:a --cuda-image oci:b', 'invalid-option', /one flag/],
])('%s is refused', async (flags, code, message) => {
  await expect(plan(flags)).rejects.toMatchObject({ code, message: expect.stringMatching(message) });
});

test('a lock keeps the args, but no value from the environment', async () => {
  const planned = await fingerprint('--build-arg A=2 --build-arg MY_TOKEN --out lock.json');
  expect(await fingerprint('--lock lock.json')).toBe(planned);
  expect(project.read('lock.json')).not.toContain('made-up-value');
  await expect(plan('--lock lock.json --build-arg A=3')).rejects.toThrow('--build-arg contradicts the lock');
});

test("plan takes flavor's own flags, and does not show them", async () => {
  expect((await plan('--load --fail-fast -j 2 --records r')).ok).toBe(true);
  const { stdout } = await project.imgbuild('plan --help');
  expect(stdout).toContain('--check');
  expect(stdout).not.toMatch(/--load|--fail-fast|--jobs|--records/);
});

test('a warning that holds for 36 variants is printed once, and --check fails when there is work', async () => {
  using many = new Folder({
    'imgbuild.yaml': {},
    'flavors/app.yaml': {
      matrix: { n: Array.from({ length: 36 }, (_, index) => `n${index}`) },
      contexts: { code: 'git://127.0.0.1:9/x.git#main' },
    },
    'dockerfiles/app.Dockerfile': 'FROM scratch\nCOPY --from=code . .\n',
  });
  const { code, stderr } = await many.imgbuild('plan --check');
  expect(stderr).toMatch(/^warning: app-n\d+: the context "code" can change .* and 30 more\)\n$/);
  expect(code).toBe(1);
});

test('a subject that comes after its warning was printed is named at the end', () => {
  const messages = new RepeatedMessages();
  for (const name of ['a', 'b', 'b']) messages.hold(warningAbout(name, 'slow'));
  messages.hold(warningAbout('a', 'large'));
  expect(messages.takeFresh().map(({ message }) => message)).toEqual(['a: slow (also for b)', 'a: large']);
  messages.hold(warningAbout('c', 'slow'));
  expect(messages.takeFresh()).toEqual([]);
  expect(messages.takeLate()).toEqual([{ type: 'notice', message: expect.stringMatching(/a: slow.* also for c$/) }]);
});
