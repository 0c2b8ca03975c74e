import * as z from 'zod';
import {
  choice,
  flag,
  keys,
  listOf,
  mapOf,
  matching,
  namesOf,
  scalar,
  wholeNumber,
  word,
} from '../../base/files/schema.js';
import { runner } from './ci-keys.js';
import { arch, archList, duration, releaseRepositories, tags } from './shared-keys.js';
import { suiteName, suiteSchema } from './suite-keys.js';

const identifier = (noun: string): z.ZodType<string> =>
  matching(/^\w[\w.-]{0,99}$/, noun, 'Use letters, digits, ".", "_" and "-".');
const artifactName = matching(
  /^[a-z0-9][\w-]{0,19}$/i,
  'the name of an artifact',
  'Use at most 20 letters, digits, "_" and "-".',
);
const value = scalar.default('');
const args = mapOf(identifier('the name of a build arg'), z.union([value, mapOf(arch, value)]));
const period = choice('period', ['daily', 'weekly', 'never']);
export type RefreshPeriod = z.output<typeof period>;

const secret = keys({ env: word.optional(), file: word.optional() }).refine(
  ({ env, file }) => (env === undefined) !== (file === undefined),
  'give either env or file',
);

export const flavorSchema = keys({
  parent: word.optional().describe('The flavor that this one is built on.'),
  image: word.optional().describe('The base image of a root flavor, or scratch.'),
  arch: archList.optional().describe("Default: the parent's; a root's is the project's."),
  priority: wholeNumber(-1e9, 1e9).optional().describe('The highest takes a contested tag. Default: 900.'),
  dockerfile: z
    .union([word, mapOf(arch, word)])
    .optional()
    .describe('A file, or one for each architecture. Default: dockerfiles/<flavor>.Dockerfile.'),
  context: word.optional().describe('The build context. Default: dockerfiles.'),
  sources: namesOf(word).optional().describe('Entries of the source manifest.'),
  args: args.optional().describe('Build args. A value may be a map by architecture.'),
  volatileArgs: args.optional().describe('Build args that are passed but are not in the fingerprint.'),
  refresh: z
    .union([
      period.transform((both) => ({ mealkit: both, final: both })),
      keys({ mealkit: period.optional(), final: period.optional() }),
    ])
    .optional()
    .describe('How often to rebuild without the cache, for a stage or both. Default: never.'),
  contexts: mapOf(matching(/^[^\s=]+$/, 'the name of a context'), word)
    .optional()
    .describe('Named contexts: a folder, a git or HTTP URL, or docker-image://<reference>.'),
  secrets: mapOf(identifier('the id of a secret'), secret).optional().describe('Build secrets, by id.'),
  ssh: listOf(word).optional().describe('SSH agents or keys, as buildx takes them: default, or <id>=<path>.'),
  labels: mapOf(matching(/^[^\s=]+$/, 'the name of a label'), value)
    .optional()
    .describe('Labels of your own.'),
  artifacts: z
    .union([
      namesOf(artifactName).transform((names) => Object.fromEntries(names.map((name) => [name, name]))),
      mapOf(artifactName, z.union([word, keys({ stage: word }).transform(({ stage }) => stage)])),
    ])
    .optional()
    .describe('Dockerfile stages whose files are exported: a list of stages, or a map from a name to its stage.'),
  timeout: duration.optional().describe('The longest that one image may take to build.'),
  slowUnderEmulation: z
    .union([
      flag,
      keys({ stages: namesOf(word).describe('Warn only when the build needs one of these Dockerfile stages.') }),
    ])
    .optional()
    .describe('Warn before building it for another architecture with no builder of its own.'),
  runner: runner.optional().describe('The CI runner that builds it: labels, or a map of them by architecture.'),
  experimental: flag.optional().describe('Publish to mock repositories only, and let failures gate nothing.'),
  tests: mapOf(suiteName, suiteSchema).optional().describe('The suites that verify runs, by name.'),
  untested: namesOf(arch).optional().describe('Architectures that may be promoted with no test.'),
  repositories: keys(releaseRepositories).optional(),
  tags: tags.optional(),
});

export type FlavorKeys = z.output<typeof flavorSchema>;
