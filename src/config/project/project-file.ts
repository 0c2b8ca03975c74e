import * as z from 'zod';
import { usageError } from '../../base/errors.js';
import { flag, keys, mapOf, matching, namesOf, parsed, wholeNumber, word } from '../../base/files/schema.js';
import { isHost, parseMockPattern } from '../../base/names/reference.js';
import { parseBytes } from '../../base/text.js';
import { parseTimeZone } from '../../base/time.js';
import { channelsSchema } from './channel-keys.js';
import { ciSchema } from './ci-keys.js';
import { arch, archList, duration, releaseRepositories, tags } from './shared-keys.js';
import { signSchema } from './sign-keys.js';

const host = parsed((text) => {
  if (isHost(text.toLowerCase())) return text.toLowerCase();
  throw usageError('invalid-file', 'this is not a host name', {
    hint: 'Write host or host:port, with no scheme or path.',
  });
});

const size = parsed((text) => {
  if (parseBytes(text) > 0) return parseBytes(text);
  throw usageError('invalid-file', `"${text}" is not a size`, { hint: 'Write it like 5MiB or 10GB.' });
}).meta({ type: ['string', 'integer'] });

const hostSettings = keys({
  plainHttp: flag.optional().describe('If true, use HTTP without TLS. You do not need this for localhost.'),
  caFile: word.optional().describe("A PEM file of certificate authorities to trust, in addition to the system's."),
  connections: wholeNumber(1, 256).optional().describe('The maximum number of open connections to this host.'),
  chunkSize: size.optional().describe('Upload in chunks of this size.'),
  maxLayerSize: size.optional().describe('Refuse to publish an image with a larger layer.'),
  createRepositories: flag.optional().describe('Create missing Amazon ECR repositories.'),
});

export const projectSchema = keys({
  timezone: parsed(parseTimeZone).optional().describe('The IANA time zone of the build date. Default: UTC.'),
  arch: archList.optional().describe('The architectures that every release must have. Default: amd64 and arm64.'),
  manifest: word.optional().describe('The file that pins each source repository to a commit. Default: manifest.yaml.'),
  repositories: keys({
    staging: word
      .optional()
      .describe('The repository where imgbuild keeps built images, test results and the promotion history.'),
    ...releaseRepositories,
    mock: parsed(parseMockPattern)
      .optional()
      .describe("What replaces the last part of each repository's path in a mock run. Default: mock-{{name}}."),
  }).optional(),
  tags: tags.optional(),
  // They may hold templates, so they are checked with each flavor.
  defaults: z
    .record(z.string(), z.unknown())
    .optional()
    .describe('Keys that every flavor gets, unless it has its own.'),
  build: keys({
    network: word.optional().describe('The network of RUN steps: default, host or none.'),
    builders: mapOf(arch, word).optional().describe('The buildx builder to use for each architecture.'),
    cache: word.optional().describe('A repository for the layer cache, so that machines can share it.'),
    compression: word.optional().describe('How new layers are compressed: gzip or zstd. Default: gzip.'),
    provenance: word
      .meta({ type: ['string', 'boolean'] })
      .optional()
      .describe("The provenance attestation of each image: min, max or false. Default: the builder's."),
    compressionLevel: word.optional().describe("0 to 9 for gzip, and 0 to 22 for zstd. Default: the builder's."),
  }).optional(),
  promote: keys({
    afterParent: flag
      .optional()
      .describe("If true, a flavor is held while its parent's required suites fail. Default: promote it, and warn."),
  }).optional(),
  channels: channelsSchema.optional().describe('Where releases go after they are verified, such as stable.'),
  sign: signSchema.optional().describe('Sign each release with cosign.'),
  sbom: flag.optional().describe('If true, attach an SPDX document, made by syft, to each platform image.'),
  retention: keys({
    dated: duration.optional().describe('How long to keep dated tags, such as 90d. Default: forever.'),
    staging: duration.optional().describe('How long to keep builds in staging. Default: forever.'),
    mock: duration.optional().describe('How long to keep the tags in mock repositories. Default: the same as staging.'),
    keepLast: wholeNumber(0, 1e6)
      .optional()
      .describe("How many of each flavor's newest dated tags to keep, regardless of age. Default: 1."),
    promoted: wholeNumber(1, 1e6)
      .optional()
      .describe("How many of each flavor's promoted releases to keep, regardless of age. Default: all."),
  }).optional(),
  secretEnv: namesOf(matching(/^[A-Za-z_]\w*$/, 'the name of a variable'))
    .optional()
    .describe('Environment variables that hold secrets. Their values are masked in logs, and never published.'),
  ci: ciSchema.optional().describe('How "imgbuild ci github" writes the workflows.'),
  hosts: mapOf(host, hostSettings).optional().describe('Connection settings for each registry host.'),
});

export type ProjectKeys = z.output<typeof projectSchema>;
