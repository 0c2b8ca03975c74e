import { Option, type Command } from 'commander';
import { markdownTable } from '../base/markdown.js';
import { formatBytes, formatSeconds } from '../base/text.js';
import type { FamilyResult } from '../index.js';
import {
  archOption,
  dateOption,
  lockOption,
  mockOption,
  onDiskOption,
  repeated,
  wholeNumber,
  type CommandReply,
} from './command.js';
import { brief, table, tally } from './table.js';

/** The flags that decide a build's inputs. */
export function withInputFlags(command: Command): Command {
  return command
    .addOption(archOption('use only these architectures (default: all that the flavor lists)'))
    .option('--root-image <ref>', 'use this base image for the root flavor; "latest" keeps the one in the flavor file')
    .option('--cuda-image <ref>', 'another name for --root-image')
    .option(
      '--base-image <ref>',
      'build the named flavor on this image instead of its parent, and do not build its ancestors',
    )
    .option('--from-release <name>', 'build from the pins, patches and base images of this named release')
    .option('--build-arg <NAME=value>', 'set this arg in every Dockerfile that declares it', repeated)
    .option('--source-overrides <NAME=URL#REF,…>', 'build these sources from other commits', repeated)
    .option('--patches <NAME=patch,…>', 'replace the patches of a source; "NAME=," removes them all', repeated)
    .addOption(mockOption())
    .addOption(dateOption())
    .addOption(lockOption());
}

/** What `flavor` and `plan` share. */
export function withBuildFlags(command: Command): Command {
  return withInputFlags(command.option('--all', 'select every flavor'))
    .option('--stage <stage>', 'build only this stage, mealkit or final, and the images that it needs')
    .option('--force', 'rebuild the named flavors, without the cache')
    .addOption(onDiskOption());
}

/** The flags that only a build has a use for. */
export function buildOnlyOptions(): Option[] {
  return [
    new Option('-j, --jobs <n>', 'how many builds run at the same time on each builder (default: 4)').argParser(
      wholeNumber,
    ),
    new Option('--fail-fast', 'stop all builds at the first failure'),
    new Option('--load', 'load the named flavors into Docker'),
    new Option('--records <dir>', 'write the build records to this folder (default: .imgbuild/records)'),
  ];
}

export function familyReply(title: string, result: FamilyResult<string>): CommandReply {
  const all = [...result.images, ...result.artifacts];
  const head = ['flavor', 'stage', 'arch', 'status', 'time', 'size', 'digest', 'loaded as', 'reason'];
  const rows = all.map((each) => [
    each.flavor,
    'stage' in each ? each.stage : `artifact ${each.artifact}`,
    each.arch,
    each.status,
    each.seconds === undefined ? '' : formatSeconds(each.seconds),
    each.size === undefined ? '' : formatBytes(each.size),
    brief(each.ref),
    each.loaded ?? '',
    each.reason,
  ]);
  return {
    json: result,
    text: all.length > 0 ? `${table(head, rows)}\n\n${tally(all)}` : 'Nothing to build.',
    outcome: result.ok ? 'done' : 'failed',
    outputs: { date: result.date, json: JSON.stringify(result) },
    summary: `### ${title}: ${tally(all)}\n\n${markdownTable(head, rows)}`,
  };
}
