import { usageError } from '../../base/errors.js';
import { metadata, tags, type CommonOptions } from '../../index.js';
import type { TagsOptions } from '../../release/publish/family-tags.js';
import type { RuleOptions } from '../../release/publish/metadata.js';
import {
  dateOption,
  examples,
  list,
  lockOption,
  mockOption,
  repeated,
  revisionOption,
  type Register,
  type CommandReply,
} from '../command.js';
import { nearby, table } from '../table.js';

type TagsFlags = TagsOptions & RuleOptions & { target?: string[] };

export const tagsCommand: Register = (program, perform) => {
  program
    .command('tags')
    .description('show the tags that each flavor would get, or try tag rules without a project')
    .argument('[names...]', 'flavors (default: all)', list)
    .option('--explain', 'say why each tag was won, lost or not given')
    .addOption(revisionOption())
    .addOption(mockOption())
    .addOption(dateOption())
    .addOption(lockOption())
    .optionsGroup('With no project, as docker/metadata-action:')
    .option('--tags <rules>', 'tag rules, one a line', repeated)
    .option('--target <repos...>', 'repositories', repeated)
    .option('--tag-flavor <lines>', 'settings for all rules: latest=, prefix=, suffix= and onlatest=', repeated)
    .option('--labels <lines>', 'extra labels, as key=value', repeated)
    .option('--annotations <lines>', 'extra annotations, as key=value', repeated)
    .addHelpText(
      'after',
      examples('tags jax --explain', "tags --target ghcr.io/acme/app --tags 'type=semver,pattern={{version}}'"),
    )
    .action((flavors: string[], flags: TagsFlags) =>
      perform((common) => {
        const hasRules = [flags.tags, flags.target, flags.tagFlavor, flags.labels, flags.annotations].some(Boolean);
        if (hasRules && flavors.length > 0) throw usageError('invalid-option', 'name flavors or give rules, not both');
        return hasRules ? ruleReply(common, flags) : familyReply(common, { ...flags, flavors });
      }),
    );
};

async function ruleReply(common: CommonOptions, flags: TagsFlags): Promise<CommandReply> {
  const json = await metadata({ ...common, ...flags, targets: flags.target });
  const outputs = {
    version: json.version,
    tags: json.tags.join('\n'),
    'tag-names': json['tag-names'].join('\n'),
    labels: Object.entries(json.labels)
      .map(([key, value]) => `${key}=${value}`)
      .join('\n'),
    annotations: json.annotations.join('\n'),
    json: JSON.stringify(json),
  };
  return { json, text: outputs.tags, outputs };
}

async function familyReply(common: CommonOptions, options: TagsOptions): Promise<CommandReply> {
  const json = await tags({ ...common, ...options });
  const explained = json.images.map(({ flavor, stage, repository, explanation = [] }) =>
    [`${flavor} ${stage} in ${nearby(repository)}`, ...explanation.map((line) => `  ${line}`)].join('\n'),
  );
  const rows = json.images.map((image) => [
    image.flavor,
    image.stage,
    nearby(image.repository),
    [...image.tags, ...(image.pending ?? [])].join(' '),
  ]);
  const text = options.explain ? explained.join('\n') : table(['flavor', 'stage', 'repository', 'tags'], rows);
  return { json, text, outputs: { json: JSON.stringify(json) } };
}
