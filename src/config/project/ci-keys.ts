import * as z from 'zod';
import { choice, flag, keys, listOf, mapOf, matching, namesOf, word } from '../../base/files/schema.js';
import { ARCHITECTURES } from '../../base/names/platform.js';
import { arch } from './shared-keys.js';

const labels = listOf(word);
const action = matching(
  /^(\.\/[\w./-]+|[\w.-]+\/[\w./-]+@[\w./-]+)$/,
  'an action',
  'Write ./path/in/the/repository, or owner/name@ref.',
);
const gitRef = matching(/^\w[\w./-]*$/, 'a commit or tag', 'Write only what follows the "@".').optional();
const installerRef = gitRef.meta({ type: ['string', 'boolean'] });

/** GitHub's `runs-on` labels, or a map of them by architecture. */
export const runner = z.union([labels, mapOf(arch, labels)]);
export type Runner = z.output<typeof runner>;

export const ciSchema = keys({
  schedule: matching(
    /^(\S+( +\S+){4}|false)$/i,
    'a cron line',
    'Write five fields in UTC, such as "30 9 * * *", or false.',
  )
    .transform((text) => (text.toLowerCase() === 'false' ? false : text))
    .meta({ type: ['string', 'boolean'] })
    .optional()
    .describe('When the nightly starts, as a cron line in UTC. With false there is no nightly.'),
  push: listOf(word).optional().describe('A push to one of these branches starts a real run. Patterns are allowed.'),
  tags: listOf(word).optional().describe('A git tag that matches one of these patterns starts a real run.'),
  environment: word
    .optional()
    .describe('The GitHub environment that must approve publishing, promoting or rolling back by hand.'),
  actions: keys({
    checkout: gitRef,
    'setup-node': gitRef,
    'upload-artifact': gitRef,
    'download-artifact': gitRef,
    'cosign-installer': installerRef,
    'download-syft': installerRef,
  })
    .optional()
    .describe('The commit or tag to use for each action. With false, cosign or syft is not installed.'),
  runners: keys({
    default: labels.optional(),
    ...Object.fromEntries(ARCHITECTURES.map((name) => [name, labels.optional()])),
    fork: runner.optional(),
  })
    .optional()
    .describe(
      'The runner labels for each architecture. "default" is for the jobs that only plan, publish and report. "fork" is for pull requests from forks.',
    ),
  install: word
    .optional()
    .describe(
      'The git URL or tarball that the jobs install imgbuild from. By default they install a copy that is written beside the workflows.',
    ),
  setup: action.optional().describe('Your own action, which every job runs first. Use it to log in to registries.'),
  afterReport: action
    .optional()
    .describe("Your own action, which runs after the report is written. $IMGBUILD_REPORT names the report's folder."),
  secrets: namesOf(matching(/^[A-Za-z_]\w*$/, 'the name of a secret'))
    .optional()
    .describe("Secrets to put in each job's environment."),
  permissions: mapOf(matching(/^[a-z-]+$/, 'a permission'), choice('access', ['read', 'write']))
    .optional()
    .describe('GitHub token permissions to add to every job.'),
  queue: flag
    .optional()
    .describe(
      'If true, several jobs can wait for their turn to write real tags. By default GitHub cancels all but the newest.',
    ),
});
