import * as z from 'zod';
import { choice, flag, keys, listOf, namesOf, parsed, word } from '../../base/files/schema.js';
import { parseArch } from '../../base/names/platform.js';
import { parseDuration } from '../../base/time.js';
import { parseRules } from '../tags/rule.js';
import { parseTagFlavor } from '../tags/tag-flavor.js';

// The keys that imgbuild.yaml and a flavor's file have in common.

export const arch = parsed(parseArch).meta({ examples: ['amd64', 'arm64'] });
export const archList = namesOf(arch).refine((list) => list.length > 0, 'name at least one architecture');
export const duration = parsed(parseDuration).meta({ examples: ['30m', '14d'] });

const target = z.union([
  word.transform((name) => ({ name })),
  keys({
    name: word.describe('The repository.'),
    attestations: flag.optional().describe('false leaves BuildKit attestations out.'),
    mediaTypes: choice('media types', ['keep', 'docker']).optional().describe('docker converts, for old clients.'),
  }),
]);
export type TargetKeys = z.output<typeof target>;

const targets = listOf(target).refine((list) => list.length > 0, 'name at least one repository');
export const releaseRepositories = {
  mealkit: targets.optional().describe('Where mealkits are published: one repository or a list. Takes {{flavor}}.'),
  final: targets.optional().describe('Where final images are published: one repository or a list. Takes {{flavor}}.'),
};

const rules = listOf(parsed((text) => parseRules([text]))).transform((lists) => lists.flat());
const checkedTagFlavor = parsed((text) => {
  parseTagFlavor([text]);
  return text;
});

export const tags = keys({
  final: rules.optional().describe("docker/metadata-action rules for the final image's tags."),
  mealkit: rules.optional().describe("Rules for the mealkit's tags. Default: final's."),
  verified: rules.optional().describe('Rules for the tags that only promote writes.'),
  tagFlavor: listOf(checkedTagFlavor).transform(parseTagFlavor).optional().describe("The action's flavor input."),
});
