import { keys, mapOf, matching, parsed } from '../../base/files/schema.js';
import { parseDuration } from '../../base/time.js';
import { rules, targets } from './shared-keys.js';

/** The name is a part of the history's tags, which have at most 128 characters. */
const name = matching(
  /^[a-z][a-z0-9-]{0,31}$/,
  'the name of a channel',
  'Use up to 32 lowercase letters, digits and "-", and start with a letter.',
);

const soak = parsed((text) => (/^0+[smhdw]?$/.test(text) ? 0 : parseDuration(text))).meta({
  type: ['string', 'integer'],
  examples: ['48h', '7d'],
});

export const channelsSchema = mapOf(
  name,
  keys({
    after: name.optional().describe('Where its releases come from: verified, or another channel. Default: verified.'),
    soak: soak.optional().describe('How long ago a release must have arrived there, such as 48h. Default: 0.'),
    tags: rules.optional().describe('Rules for its tags. Default: {{flavor}}, "-" and the name of the channel.'),
    repositories: targets
      .optional()
      .describe("The only repositories that get its tags. A name can contain {{flavor}}. Default: the flavor's."),
  }),
);
