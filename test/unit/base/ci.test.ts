import { expect, test } from 'vitest';
import { readCiEnvironment } from '../../../src/base/ci.js';
import { metadata } from '../../../src/index.js';

const GITLAB = {
  CI: 'true',
  GITLAB_CI: 'true',
  CI_COMMIT_SHA: 'a'.repeat(40),
  CI_DEFAULT_BRANCH: 'main',
  CI_PROJECT_URL: 'https://gitlab.example/group/team/images',
};
const RULES = [
  'type=schedule',
  'type=ref,event=branch',
  'type=ref,event=pr',
  'type=semver,pattern={{version}}',
  'type=raw,value=edge,enable={{is_default_branch}}',
];

test.each<[string, object, boolean, string[]]>([
  ['merge_request_event', { CI_MERGE_REQUEST_IID: '7' }, true, ['pr-7']],
  ['parent_pipeline', { CI_MERGE_REQUEST_IID: '7' }, true, ['pr-7']],
  ['external_pull_request_event', { CI_EXTERNAL_PULL_REQUEST_IID: '8', CI_COMMIT_BRANCH: 'main' }, true, ['pr-8']],
  ['schedule', { CI_COMMIT_BRANCH: 'main' }, false, ['nightly', 'main', 'edge']],
  ['schedule', { CI_COMMIT_BRANCH: 'old' }, false, ['nightly', 'old']],
  ['push', { CI_COMMIT_BRANCH: 'main' }, false, ['main', 'edge']],
  ['push', { CI_COMMIT_TAG: 'v1.2.3' }, false, ['1.2.3', 'latest']],
  ['web', { CI_COMMIT_BRANCH: 'topic' }, false, ['topic']],
])('a GitLab pipeline from %s with %j is a mock run (%s), and gets %j', async (source, variables, isMock, tags) => {
  const env = { ...GITLAB, CI_PIPELINE_SOURCE: source, ...variables };
  expect(readCiEnvironment(env)).toMatchObject({ isPullRequest: isMock, isSchedule: source === 'schedule' });
  const result = await metadata({ env: { ...env, PATH: process.env.PATH }, tags: RULES });
  expect(result.tags).toEqual(tags);
  expect(result.labels).toMatchObject({
    'org.opencontainers.image.title': 'images',
    'org.opencontainers.image.source': GITLAB.CI_PROJECT_URL,
  });
});

test("GitHub's variables name the event on GitLab too, but a merge request stays a mock run", () => {
  const env = { ...GITLAB, GITHUB_EVENT_NAME: 'schedule', CI_PIPELINE_SOURCE: 'web' };
  expect(readCiEnvironment(env)).toMatchObject({ isSchedule: true, isPullRequest: false });
  expect(readCiEnvironment({ ...env, CI_MERGE_REQUEST_IID: '7' }).isPullRequest).toBe(true);
});
