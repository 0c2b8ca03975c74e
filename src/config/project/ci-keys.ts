import * as z from 'zod';
import { choice, flag, keys, listOf, mapOf, matching, namesOf, word } from '../../base/files/schema.js';
import { arch } from './shared-keys.js';

const labels = listOf(word);
const action = matching(
  /^(\.\/[\w./-]+|[\w.-]+\/[\w./-]+@[\w./-]+)$/,
  'an action',
  'Write ./path/in/the/repository, or owner/name@ref.',
);

/** GitHub's `runs-on` labels, or a map of them by architecture. */
export const runner = z.union([labels, mapOf(arch, labels)]);
export type Runner = z.output<typeof runner>;

export const ciSchema = keys({
  schedule: matching(/^\S+( +\S+){4}$/, 'a cron line', 'Write five fields in UTC, such as "30 9 * * *".').optional(),
  runners: keys({
    default: labels.optional(),
    amd64: labels.optional(),
    arm64: labels.optional(),
    fork: runner.optional(),
  })
    .optional()
    .describe(
      'The runner labels for each architecture. "default" is for the jobs that only plan, publish and report. "fork" is for pull requests from forks.',
    ),
  install: word
    .optional()
    .describe(
      'The git URL or tarball that the jobs install imgbuild from. By default they run "npm ci" in the project.',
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
