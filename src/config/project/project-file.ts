import type * as z from 'zod';
import { usageError } from '../../base/errors.js';
import { flag, keys, mapOf, parsed, wholeNumber, word } from '../../base/files/schema.js';
import { isHost } from '../../base/names/reference.js';
import { parseBytes } from '../../base/text.js';
import { parseTimeZone } from '../../base/time.js';
import { ciSchema } from './ci-keys.js';
import { arch, archList, duration, releaseRepositories, tags } from './shared-keys.js';

export const PROJECT_FILES = ['imgbuild.yaml', 'imgbuild.yml'];

const host = parsed((text) => {
  if (isHost(text.toLowerCase())) return text.toLowerCase();
  throw usageError('invalid-file', 'this is not a host name', {
    hint: 'Write host or host:port, with no scheme or path.',
  });
});

export const size = parsed((text) => {
  if (parseBytes(text) > 0) return parseBytes(text);
  throw usageError('invalid-file', `"${text}" is not a size`, { hint: 'Write it like 5MiB or 10GB.' });
}).meta({ type: ['string', 'integer'] });

const hostSettings = keys({
  plainHttp: flag.optional().describe('Speak HTTP without TLS. Loopback hosts need no entry.'),
  caFile: word.optional().describe("A PEM file of certificate authorities, trusted besides the system's."),
  connections: wholeNumber(1, 256).optional().describe('The most connections open at once.'),
  chunkSize: size.optional().describe('Upload in chunks of this size.'),
  maxLayerSize: size.optional().describe('Refuse to publish an image with a larger layer.'),
  createRepositories: flag.optional().describe('Create missing Amazon ECR repositories.'),
});

export const projectSchema = keys({
  timezone: parsed(parseTimeZone).optional().describe('The IANA time zone of the build date. Default: UTC.'),
  arch: archList.optional().describe('What a release holds. Default: amd64 and arm64.'),
  manifest: word.optional().describe('The file of source pins. Default: manifest.yaml.'),
  repositories: keys({
    staging: word.optional().describe('The working repository: images by fingerprint, verdicts and history.'),
    ...releaseRepositories,
  }).optional(),
  tags: tags.optional(),
  build: keys({
    network: word.optional().describe('The network of RUN steps: default, host or none.'),
    builders: mapOf(arch, word).optional().describe('The buildx builder for an architecture.'),
    cache: word.optional().describe('A repository that shares layers between machines.'),
    compression: word.optional().describe('How new layers are compressed: gzip or zstd. Default: gzip.'),
    compressionLevel: word.optional().describe("0 to 9 for gzip, and 0 to 22 for zstd. Default: the builder's."),
  }).optional(),
  retention: keys({
    dated: duration.optional().describe('How long dated tags are kept. Default: for ever.'),
    staging: duration.optional().describe('How long builds are kept in staging. Default: for ever.'),
    mock: duration.optional().describe("How long mock tags are kept. Default: as staging's."),
    keepLast: wholeNumber(0, 1e6)
      .optional()
      .describe('Dated tags a flavor that are kept whatever their age. Default: 1.'),
    promoted: wholeNumber(1, 1e6).optional().describe('Promoted releases a flavor that are kept. Default: all.'),
  }).optional(),
  ci: ciSchema.optional().describe('How "imgbuild ci github" writes the workflows.'),
  hosts: mapOf(host, hostSettings).optional().describe('Settings by registry host.'),
});

export type ProjectKeys = z.output<typeof projectSchema>;
