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
      'Runner labels by architecture. default is for the jobs that only plan, publish and report, and fork for pull requests from forks.',
    ),
  install: word
    .optional()
    .describe('The npm package, URL or file to install imgbuild from. Default: "npm ci" in the project.'),
  setup: action.optional().describe('An action of yours that every job runs first.'),
  afterReport: action
    .optional()
    .describe('An action of yours that runs after the report, which is in $IMGBUILD_REPORT.'),
  secrets: namesOf(matching(/^[A-Za-z_]\w*$/, 'the name of a secret'))
    .optional()
    .describe("Secrets to put in each job's environment."),
  permissions: mapOf(matching(/^[a-z-]+$/, 'a permission'), choice('access', ['read', 'write']))
    .optional()
    .describe('Added to every job.'),
  queue: flag.optional().describe('true: let several jobs wait to write real tags, and not only the newest.'),
});
