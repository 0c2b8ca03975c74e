import { markdownText } from '../../base/markdown.js';
import { release, type NamedReleaseOptions, type NamedReleaseResult } from '../../index.js';
import { examples, list, mockOption, onDiskOption, type CommandReply, type Register } from '../command.js';
import { releaseReply } from '../release-reply.js';

export const releaseCommand: Register = (program, perform) => {
  program
    .command('release')
    .description('give the verified releases a permanent name, all or none, and write release notes')
    .argument('<name>', 'the name of the release, such as 26.01')
    .argument('[names...]', 'the flavors (default: all that have suites)', list)
    .option(
      '--from <source>',
      'take the images from "verified" (the default), a channel, a date, or "builds" for a hotfix',
    )
    .option('--dry-run', 'check every flavor and show the tags, but write nothing to the repositories')
    .option('--notes <file>', 'write the Markdown notes to this file (default: .imgbuild/releases/NAME.md)')
    .option('--show', 'only print the notes of a release that exists')
    .option('--records <dir>', "read a hotfix's build records from this folder (default: .imgbuild/records)")
    .addOption(mockOption())
    .addOption(onDiskOption())
    .addHelpText(
      'after',
      examples(
        'release 26.01 --dry-run',
        'release 26.01 jax maxtext --from stable',
        'release 26.01.1 --from builds',
        'release 26.01 --show',
      ),
    )
    .action((name: string, flavors: string[], flags: NamedReleaseOptions) =>
      perform(async (common) => reply(await release({ ...common, ...flags, name, flavors }), flags)),
    );
};

function reply(json: NamedReleaseResult, { show }: NamedReleaseOptions): CommandReply {
  const { name, outcome, dryRun, refusals, images, notes = '', notesFile = '' } = json;
  if (show) return { json, text: notes.trimEnd(), summary: notes };
  const shown =
    images.length > 0 && refusals.length === 0
      ? releaseReply(json, `Release ${markdownText(name)}`, 'released')
      : undefined;
  const lines = [
    ...refusals.map(({ flavor, message, hint }) => `${flavor ? `${flavor}: ` : ''}${message}. ${hint}`),
    conclude(json),
    ...(notesFile ? [`The notes are in ${notesFile}`] : []),
  ];
  return {
    json,
    outcome,
    text: [shown?.text, lines.join('\n')].filter(Boolean).join('\n'),
    outputs: { tags: dryRun ? '' : (shown?.outputs?.tags ?? ''), notes: notesFile },
    summary: [shown?.summary, ...lines.map(markdownText), notes].filter(Boolean).join('\n\n'),
  };
}

function conclude({ name, outcome, dryRun, release: record }: NamedReleaseResult): string {
  if (outcome === 'done') return `The release ${name} ${dryRun ? 'can be made' : 'is complete'}.`;
  if (!record) return `Nothing was released as ${name}.`;
  return `Not every tag of the release ${name} is in place. Mend the cause, and run "imgbuild release ${name}" again.`;
}
