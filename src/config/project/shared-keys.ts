import * as z from 'zod';
import { choice, flag, keys, listOf, namesOf, parsed, word } from '../../base/files/schema.js';
import { parseArch } from '../../base/names/platform.js';
import { parseDuration } from '../../base/time.js';
import { parseReleaseRules, parseRules } from '../tags/rule.js';
import { parseTagFlavor } from '../tags/tag-flavor.js';

// The keys that imgbuild.yaml and a flavor's file have in common.

export const arch = parsed(parseArch).meta({ examples: ['amd64', 'arm64'] });
export const archList = namesOf(arch).refine((list) => list.length > 0, 'name at least one architecture');
export const duration = parsed(parseDuration).meta({ examples: ['30m', '14d'] });

const target = z.union([
  word.transform((name) => ({ name })),
  keys({
    name: word.describe('The repository.'),
    attestations: flag.optional().describe("If false, BuildKit's attestations are not published to this repository."),
    testLogs: flag
      .optional()
      .describe('If false, the verdicts in this repository have no logs, result files or messages.'),
    testerName: flag.optional().describe('If false, the verdicts in this repository do not say who ran the tests.'),
    mediaTypes: choice('media types', ['keep', 'docker'])
      .optional()
      .describe('Set this to "docker" to convert images to Docker\'s media types, for old clients.'),
  }),
]);
export type TargetKeys = z.output<typeof target>;

export const targets = listOf(target).refine((list) => list.length > 0, 'name at least one repository');
export const releaseRepositories = {
  mealkit: targets
    .optional()
    .describe('The repository, or list of repositories, to publish mealkits to. A name can contain {{flavor}}.'),
  final: targets
    .optional()
    .describe('The repository, or list of repositories, to publish final images to. A name can contain {{flavor}}.'),
};

export const rules = listOf(parsed((text) => parseRules([text]))).transform((lists) => lists.flat());
const checkedTagFlavor = parsed((text) => {
  parseTagFlavor([text]);
  return text;
});

export const tags = keys({
  final: rules.optional().describe("Rules for the final image's tags, in the syntax of docker/metadata-action."),
  mealkit: rules.optional().describe('Rules for the mealkit\'s tags. Default: the same rules as "final".'),
  verified: rules.optional().describe('Rules for the verified tags, which move only after the tests have passed.'),
  release: listOf(parsed((text) => parseReleaseRules([text])))
    .transform((lists) => lists.flat())
    .optional()
    .describe('Rules for the tags of a named release. Each holds {{release}}. Default: "{{flavor}}-{{release}}".'),
  tagFlavor: listOf(checkedTagFlavor)
    .transform(parseTagFlavor)
    .optional()
    .describe('The "flavor" input of docker/metadata-action: latest, prefix and suffix. It is not an imgbuild flavor.'),
});
