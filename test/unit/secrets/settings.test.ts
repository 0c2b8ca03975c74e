import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { toGitSecrets } from '../../../src/build/git-logins.js';
import type { Flavor } from '../../../src/config/project/project.js';
import type { Pin } from '../../../src/config/sources/pins.js';
import { plan } from '../../../src/index.js';
import { ROOT, run } from '../../support/cli.js';
import { GIT_ENV, Repo } from '../../support/git.js';
import { startPrivateGit } from '../../support/private-git.js';
import { Folder } from '../../support/project.js';
import { DOCKERFILE, flavor, START, Subject } from '../fingerprint/subject.js';

const VALUE = 'made-up-value';
const URL = `https://me:${VALUE}-2@host.invalid/x`;
const PINNED = `python:3.12-slim@sha256:${'0'.repeat(64)}`;
const env = { LICENCE: VALUE, PIN: '123', GH_PAT: 'another-value', USE_AUTH: 'true', TOKENIZER: 'sentencepiece' };

test.each<[string | undefined, object, string?]>([
  ['arg A', { args: { A: URL } }],
  ['arg A', { args: { A: 'https://a-token-alone@host.invalid' } }],
  ['arg A', { volatileArgs: { A: 'x ${LICENCE}' } }],
  ['arg A', { args: { A: '${PIN}' } }],
  ['arg A', { args: { A: '${GH_PAT}' } }],
  ['arg A', { args: { A: VALUE } }],
  ['arg MY_TOKEN', { args: { MY_TOKEN: '${TOKENIZER}' } }],
  ['label a', { labels: { a: URL } }],
  ['label a', { labels: { a: VALUE } }],
  ['arg HTTPS_PROXY', { volatileArgs: { HTTPS_PROXY: URL } }, 'ARG HTTPS_PROXY'],
  [`Dockerfile ${DOCKERFILE}`, {}, `ENV INDEX=${URL}`],
  [`Dockerfile ${DOCKERFILE}`, {}, `RUN activate ${VALUE}`],
  [undefined, {}, 'RUN pip install https://me:$(cat /run/secrets/a)@host.invalid https://me:${A}@host.invalid'],
  [undefined, { contexts: { a: `${URL}.git#main`, b: `${URL}.tar` }, volatileArgs: { HTTPS_PROXY: URL } }],
  [undefined, { args: { A: '${TOKENIZER}', B: '${USE_AUTH}', GPG_KEY: 'ABCDEF0123', C: '${LICENCE:+yes}' } }],
  [undefined, { args: { A: 'ssh://git@host.invalid/x', B: 'https://host.invalid?to=a@b', C: '${NO_TOKEN:-nothing}' } }],
  [undefined, { contexts: { a: `docker-image://${PINNED}` } }, 'ENV VARIANT=3.12-slim'],
  [undefined, { labels: { a: `docker://${PINNED}` } }, `RUN skopeo copy docker://${PINNED} oci:/image`],
  [undefined, { args: { A: 'https://acme@host.invalid/acme/x' } }, 'RUN git clone https://acme@host.invalid/acme/x'],
  ['arg A', { args: { A: 'https://a-token-alone@host.invalid/acme/x' } }],
  ['arg A', { args: { A: `https://acme:${VALUE}-2@host.invalid/acme/x` } }],
  [undefined, { args: { A: URL }, labels: { b: URL }, harmless: ['A', 'b', DOCKERFILE] }, `ENV INDEX=${URL}`],
])('a plan finds a secret in %s, given %j %s', async (place, keys, line = '') => {
  using subject = new Subject(`${START}\nARG A\n${line}`, {
    ...flavor(keys),
    'imgbuild.yaml': { arch: ['amd64'], secretEnv: ['LICENCE', 'PIN'] },
  });
  const warnings: string[] = [];
  await plan({
    all: true,
    cwd: subject.path,
    env,
    onEvent: (event) => void (event.type === 'warning' && warnings.push(event.message)),
  });
  expect(warnings.flatMap((warning) => /^the (.*) of app holds/.exec(warning)?.[1] ?? [])).toEqual(
    place ? [place] : [],
  );
  expect(JSON.stringify([warnings, await subject.inputs({ env })])).not.toContain(VALUE);
});

test('the JAX family’s checkout clones a private fork with its own login, and keeps none', async () => {
  using repo = new Repo({ file: 'private' });
  using host = await startPrivateGit(repo, ['the second']);
  const pins = [{ url: host.url('the first', 'other') }, { url: host.url('the second') }] as Pin[];
  const warnings: string[] = [];
  const git = toGitSecrets({ name: 'jax', contexts: {} } as Flavor, pins, ({ message }) => warnings.push(message));
  expect(warnings).toEqual([expect.stringContaining('several logins')]);

  using folder = new Folder({ GIT_AUTH_CONFIG: git.env![git.secrets.GIT_AUTH_CONFIG!.env!]! });
  const script = readFileSync(`${ROOT}dockerfiles/bin/checkout`, 'utf8');
  folder.write({ checkout: script.replace(/\/(opt|run\/secrets)\//g, `${folder.path}/`) });
  await run(folder.file('checkout'), ['jax', `${host.url()}#${repo.git('rev-parse', 'HEAD')}`], { env: GIT_ENV });
  expect(folder.read('jax/file')).toBe('private');
  expect(folder.read('jax/.git/config')).not.toMatch(/second|Authorization|include/i);
});
