import { readFileSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { describeError } from '../../../src/base/errors.js';
import { metadata, publishImages, type ImgbuildEvent } from '../../../src/index.js';
import { ROOT } from '../../support/cli.js';
import { Folder } from '../../support/project.js';

type Lines = string | string[];

interface Input {
  name: string;
  event?: string;
  ref?: string;
  images?: Lines;
  tags?: Lines;
  flavor?: Lines;
  labels?: Lines;
  annotations?: Lines;
  env?: Record<string, string>;
}

// Inputs, and what docker/metadata-action v6.2.0 gave for them.
const { defaults, cases } = JSON.parse(readFileSync(`${ROOT}test/fixtures/tag-cases.json`, 'utf8')) as {
  defaults: Record<'event' | 'ref' | 'defaultBranch' | 'sha' | 'now' | 'commitDate', string>;
  cases: { input: Input; action: { rc: number; version: string; tags: string[]; 'tag-names': string[] } }[];
};

/** The action passes all of these but `enable-bad`. */
const ERRORS: Record<string, RegExp> = {
  'leading-dash': /tag rule "type=sha,prefix=\{\{branch\}\}-": .*cannot start with "-"/,
  long: /140 characters, and the limit is 128/,
  'bad-tz': /Did you mean "America\/Los_Angeles"/,
  'typo-attr-and-expr': /"priorty". Did you mean "priority"/,
  'nan-priority': /priority must be a number, not "high"/,
  'enable-bad': /enable must be true or false/,
};
const OTHER_TAGS: Record<string, string[]> = {
  'dup-latest': ['latest'],
  'html-escape': ['a-b-c-d'],
  'onlatest-expr': ['x-main', 'latest-main'],
  'schedule-sha-expr': ['n-0123456'],
};
const REMARKS: Record<string, RegExp> = {
  calver: /^warning: .*"25.01" is not a semantic version/,
  'schedule-on-dispatch': /^notice: .*the event is workflow_dispatch, not schedule/,
  'auto-latest-lost': /^notice: .*no automatic "latest"/,
  'match-prerelease-latest': /^warning: .*looks like a prerelease/,
};

const folder = new Folder();
beforeAll(() => void vi.useFakeTimers({ toFake: ['Date'], now: new Date(defaults.now) }));
afterAll(() => {
  vi.useRealTimers();
  folder.remove();
});

function inActions(input: Omit<Input, 'name'>, payload: object = {}) {
  const event = {
    head_commit: { id: defaults.sha, timestamp: defaults.commitDate },
    repository: { default_branch: defaults.defaultBranch, description: 'An app', license: { spdx_id: 'MIT' } },
    ...payload,
  };
  folder.write({ 'event.json': JSON.stringify(event) });
  const remarks: string[] = [];
  const lines = (value: Lines = []): string[] => [value].flat();
  const options = {
    cwd: folder.path,
    env: {
      GITHUB_EVENT_NAME: input.event ?? defaults.event,
      GITHUB_EVENT_PATH: folder.file('event.json'),
      GITHUB_REF: input.ref ?? defaults.ref,
      GITHUB_SHA: defaults.sha,
      GITHUB_REPOSITORY: 'acme/app',
      ...input.env,
    },
    onEvent: (event: ImgbuildEvent) => void ('message' in event && remarks.push(`${event.type}: ${event.message}`)),
    targets: lines(input.images),
    tags: lines(input.tags),
    tagFlavor: lines(input.flavor),
    labels: lines(input.labels),
    annotations: lines(input.annotations),
  };
  return { options, remarks };
}

function named(name: string): Input {
  const found = cases.find(({ input }) => input.name === name);
  if (!found) throw new Error(`no case is named ${name}`);
  return found.input;
}

describe('the recorded cases', () => {
  const passing = cases.filter(({ input }) => !(input.name in ERRORS));
  test.each(passing)('$input.name gives the tags of the action, or the documented ones', async ({ input, action }) => {
    const { options, remarks } = inActions(input);
    const result = await metadata(options);
    const other = OTHER_TAGS[input.name];
    expect(action.rc).toBe(0);
    expect(result['tag-names']).toEqual(other ?? action['tag-names']);
    expect(result.tags).toEqual(input.name === 'all-images-disabled' ? [] : (other ?? action.tags));
    expect(result.version).toBe(other?.[0] ?? action.version);
    const remark = REMARKS[input.name];
    if (remark) expect(remarks).toEqual([expect.stringMatching(remark)]);
  });

  test.each(Object.entries(ERRORS))('%s is an error', async (name, expected) => {
    expect(await metadata(inActions(named(name)).options).catch(describeError)).toMatch(expected);
  });

  // The source does not exist, so these pass only if nothing is read or written.
  const publishing = (input: Omit<Input, 'name'>) =>
    publishImages({ ...inActions({ images: 'oci:out', ...input }).options, sources: ['oci:absent:x'] });

  test.each(['calver', ...Object.keys(ERRORS)])('%s stops a publish while it is planned', async (name) => {
    await expect(publishing(named(name))).rejects.toMatchObject({ kind: 'usage', code: 'invalid-tag-rule' });
  });

  test.each(['all-images-disabled', 'schedule-on-dispatch'])('%s publishes nothing', async (name) => {
    expect(await publishing(named(name))).toMatchObject({ outcome: 'done', images: [] });
  });
});

test.each<[string, Omit<Input, 'name'>, string[]]>([
  ['edge on the default branch', { tags: ['type=edge', 'type=edge,branch=dev,suffix=-dev'] }, ['edge']],
  ['a version series', { ref: 'refs/tags/v1.2.3', tags: 'type=semver,pattern={{major}}.{{minor}}' }, ['1.2', 'latest']],
  [
    'a version inside a tag',
    { ref: 'refs/tags/a/v1.2.3', tags: 'type=semver,pattern={{major}},match=v(.*)' },
    ['1', 'latest'],
  ],
  ['a quoted comma', { tags: 'type=match,"pattern=\\d{1,3}",value=v1234', flavor: 'latest=false' }, ['123']],
  ['pasted lines', { tags: '# note\r\n  TYPE=raw, Value=a \r\n\r\nb' }, ['a', 'b']],
  [
    'enable',
    { ref: 'refs/heads/x', tags: ['a,enable={{is_default_branch}}', 'b,enable={{is_not_default_branch}}'] },
    ['b'],
  ],
  ['a condition', { tags: '{{#if tag}}{{tag}}{{else}}on-{{branch}}{{/if}}' }, ['on-main']],
  ['a longer sha', { tags: 'type=sha', env: { DOCKER_METADATA_SHORT_SHA_LENGTH: '12' } }, ['sha-0123456789ab']],
])('%s', async (_, input, expected) => {
  expect((await metadata(inActions(input).options)).tags).toEqual(expected);
});

test('an unknown expression is an error', async () => {
  const message = await metadata(inActions({ tags: 'a{{brnch}}' }).options).catch(describeError);
  expect(message).toContain('unknown expression {{brnch}}. Did you mean "branch"?');
});

test("pull_request_target gets the pull request's tag and a mock repository, not those of its base branch", async () => {
  const { options } = inActions({ event: 'pull_request_target', images: 'example.com/a/app' }, { number: 7 });
  expect((await metadata(options)).tags).toEqual(['example.com/a/mock-app:pr-7']);
});

test('labels and annotations hold the standard keys, sorted, under independent overrides', async () => {
  const { options } = inActions({
    tags: 'x',
    labels: ['org.opencontainers.image.title=Mine', 'built=a={{sha}}'],
    env: named('commit-date').env,
  });
  const { labels, annotations } = await metadata(options);
  expect(
    Object.entries(labels).map(([key, value]) => `${key.replace('org.opencontainers.image', '')}=${value}`),
  ).toEqual([
    'built=a=0123456',
    '.created=2025-01-10T03:30:00.000Z',
    '.description=An app',
    '.licenses=MIT',
    `.revision=${defaults.sha}`,
    '.source=https://github.com/acme/app',
    '.title=Mine',
    '.url=https://github.com/acme/app',
    '.version=x',
  ]);
  expect(annotations.filter((line) => line.includes('title'))).toEqual([
    'index:org.opencontainers.image.title=app',
    'manifest:org.opencontainers.image.title=app',
  ]);
});

test('`tags --tags` prints the tags and writes the step outputs', async () => {
  const env = { ...inActions({ ref: 'refs/tags/v1.2.3' }).options.env, GITHUB_ACTIONS: 'true' };
  const { code, stdout } = await folder.imgbuild('tags --target a/b --tags type=semver,pattern={{version}}', {
    ...env,
    GITHUB_OUTPUT: folder.file('outputs'),
  });
  expect({ code, stdout }).toEqual({ code: 0, stdout: 'a/b:1.2.3\na/b:latest\n' });
  const entries = [...folder.read('outputs').matchAll(/^(\S+)<<(\S+)\n([^]*?)\n\2$/gm)];
  const outputs = Object.fromEntries(entries.map(([, name, , value]) => [name, value]));
  expect(Object.keys(outputs)).toEqual(['version', 'tags', 'tag-names', 'labels', 'annotations', 'json']);
  expect(outputs).toMatchObject({ version: '1.2.3', 'tag-names': '1.2.3\nlatest' });
});
