import { Option, type Command } from 'commander';
import { usageError } from '../../base/errors.js';
import { publish, publishImages, type PublishImagesOptions, type PublishOptions } from '../../index.js';
import {
  archOption,
  dateOption,
  examples,
  list,
  lockOption,
  mockOption,
  paths,
  repeated,
  revisionOption,
  type Register,
} from '../command.js';
import { releaseReply } from '../release-reply.js';

type PublishFlags = PublishOptions &
  Omit<PublishImagesOptions, 'sources'> & { source?: string[]; target?: string[]; records?: string };

const NO_PROJECT = ['source', 'target', 'tags', 'tagFlavor', 'arch', 'annotations', 'attestations', 'mediaTypes'];

export const publishCommand: Register = (program, perform) => {
  program
    .command('publish')
    .description('publish the images that were built, or any images without a project')
    .argument('[names...]', 'flavors (default: all that were built)', list)
    .option(
      '--from <paths...>',
      'records or DOCKER_TAGS lists, as files or folders (default: .imgbuild/records)',
      paths,
    )
    .addOption(new Option('--records <dir>').hideHelp())
    .option('--dry-run', "show each tag's old and new digest and the bytes to move, and write nothing")
    .option('--create-repositories', 'create missing Amazon ECR repositories')
    .addOption(mockOption())
    .addOption(dateOption())
    .addOption(lockOption())
    .optionsGroup('Guards:')
    .option('--all-or-nothing', 'write no tag unless every image can be published')
    .addOption(revisionOption())
    .option('--overwrite', 'replace a fixed tag that names another release')
    .option('--allow-partial', 'publish even if an architecture is missing')
    .option('--allow-overrides', 'publish images that were built with overridden sources, patches or base image')
    .option('--allow-older', 'move the moving tags even if a later release has them')
    .option('--allow-future', 'publish even if the date is more than two days in the future')
    .optionsGroup('With no project:')
    .option('--source <refs...>', 'images or indexes to combine', list)
    .option('--target <repos...>', 'the repository, and any mirrors', repeated)
    .option('--tags <rules>', 'docker/metadata-action rules, one a line', repeated)
    .option('--tag-flavor <lines>', 'settings for all rules: latest=, prefix=, suffix= and onlatest=', repeated)
    .addOption(archOption('the platforms that the release must hold; others are left out'))
    .option('--annotations <lines>', 'index annotations, as key=value', repeated)
    .option('--no-attestations', "leave BuildKit's attestations out")
    .option('--media-types <types>', '"keep" (the default), or "docker" for old clients such as enroot and pyxis')
    .addHelpText(
      'after',
      examples(
        'publish --dry-run',
        'publish jax --revision 2',
        "publish --source reg/app:amd64 reg/app:arm64 --target ghcr.io/acme/app --tags 'nightly-{{date}}'",
      ),
    )
    .action((flavors: string[], flags: PublishFlags, command: Command) =>
      perform(async (common) => {
        const from = [...(flags.from ?? []), ...(flags.records === undefined ? [] : [flags.records])];
        const loose = command.options.find(
          (option) =>
            NO_PROJECT.includes(option.attributeName()) &&
            command.getOptionValueSource(option.attributeName()) === 'cli',
        );
        if (!loose) return releaseReply(await publish({ ...common, ...flags, flavors, from }));
        if (flavors.length > 0 || from.length > 0 || flags.lock !== undefined || !flags.source) {
          const hint = 'Use it together with --source and --target. In a project, put the setting in imgbuild.yaml.';
          throw usageError('invalid-option', `${loose.long ?? ''} is for publishing with no project`, { hint });
        }
        return releaseReply(await publishImages({ ...common, ...flags, sources: flags.source, targets: flags.target }));
      }),
    );
};
