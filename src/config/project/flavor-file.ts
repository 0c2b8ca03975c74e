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
import { excludeSchema, matrixSchema } from './matrix.js';
import { annotations, facts } from './fact-keys.js';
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

/** The keys that are read before the file is expanded into variants. */
export const variantShape = {
  parent: word.optional().describe('The flavor that this one is built on: the name of a file, or of one variant.'),
  matrix: matrixSchema.optional().describe('The file gives one variant for each combination of these values.'),
  exclude: excludeSchema.optional().describe('Combinations to leave out. An entry does not have to name every axis.'),
  name: word.optional().describe('The name of each variant. Default: the file\'s name and the values, joined by "-".'),
  without: namesOf(word).optional().describe("The project's defaults to leave out, such as timeout or tests.smoke."),
};

export const flavorSchema = keys({
  ...variantShape,
  image: word.optional().describe('The base image of a root flavor, or scratch. Default: what its Dockerfile names.'),
  baseArg: identifier('the name of a build arg')
    .optional()
    .describe('The build arg that gets the parent or the base image. Default: BASE_IMAGE.'),
  arch: archList
    .optional()
    .describe("The architectures to build. Default: the parent's, or the project's for a root flavor."),
  priority: wholeNumber(-1e9, 1e9)
    .optional()
    .describe('When several flavors want the same tag, the one with the highest priority gets it. Default: 900.'),
  dockerfile: z
    .union([word, mapOf(arch, word)])
    .optional()
    .describe('The Dockerfile, or a map with one for each architecture. Default: dockerfiles/<flavor>.Dockerfile.'),
  target: word.optional().describe('The stage that is the final image. Default: the one named final, or the last.'),
  context: word.optional().describe('The build context. Default: dockerfiles.'),
  sources: namesOf(word).optional().describe('The entries of the source manifest that this flavor uses.'),
  args: args.optional().describe('Build args. A value can be a map with one value for each architecture.'),
  volatileArgs: args
    .optional()
    .describe('Build args that never cause a rebuild when they change, such as the URL of a cache.'),
  refresh: z
    .union([
      period.transform((both) => ({ mealkit: both, final: both })),
      keys({ mealkit: period.optional(), final: period.optional() }),
    ])
    .optional()
    .describe(
      'How often to rebuild without the cache, even if nothing changed. Give one value, or one for each stage. Default: never.',
    ),
  contexts: mapOf(matching(/^[^\s=]+$/, 'the name of a context'), word)
    .optional()
    .describe('Named contexts: a folder, a git or HTTP URL, docker-image://<reference>, parent, or flavor:<name>.'),
  secrets: mapOf(identifier('the id of a secret'), secret).optional().describe('Build secrets, by id.'),
  harmless: namesOf(word)
    .optional()
    .describe('Args, labels and Dockerfiles that may be published, although they seem to hold a secret.'),
  ssh: listOf(word).optional().describe('SSH agents or keys, as buildx takes them: default, or <id>=<path>.'),
  labels: mapOf(matching(/^[^\s=]+$/, 'the name of a label'), value)
    .optional()
    .describe('Extra labels to put on the image.'),
  annotations: annotations.optional().describe('Annotations to put on the published index.'),
  facts: facts.optional().describe('Values to read from the built image, for {{facts.NAME}} in tags and annotations.'),
  artifacts: z
    .union([
      namesOf(artifactName).transform((names) => Object.fromEntries(names.map((name) => [name, name]))),
      mapOf(artifactName, z.union([word, keys({ stage: word }).transform(({ stage }) => stage)])),
    ])
    .optional()
    .describe('Dockerfile stages whose files are exported: a list of stages, or a map from a name to its stage.'),
  timeout: duration.optional().describe('The time limit for building one image, such as 4h.'),
  slowUnderEmulation: z
    .union([
      flag,
      keys({ stages: namesOf(word).describe('Warn only when the build needs one of these Dockerfile stages.') }),
    ])
    .optional()
    .describe(
      'Warn before building this flavor under emulation, that is, for another architecture that has no builder.',
    ),
  runner: runner
    .optional()
    .describe('The labels of the CI runner that builds this flavor, or a map with labels for each architecture.'),
  experimental: flag
    .optional()
    .describe('If true, the flavor is published only to mock repositories, and its own failures do not fail the run.'),
  tests: mapOf(suiteName, suiteSchema).optional().describe('The suites that verify runs, by name.'),
  untested: namesOf(arch).optional().describe('Architectures that may be promoted with no test.'),
  repositories: keys(releaseRepositories).optional(),
  tags: tags.optional(),
});

export type FlavorKeys = z.output<typeof flavorSchema>;
