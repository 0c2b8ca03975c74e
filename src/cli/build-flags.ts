import type { Command } from 'commander';
import { markdownTable } from '../base/markdown.js';
import { formatBytes, formatSeconds } from '../base/text.js';
import type { FamilyResult } from '../index.js';
import { archOption, dateOption, lockOption, mockOption, repeated, wholeNumber, type CommandReply } from './command.js';
import { brief, table, tally } from './table.js';

/** The flags that decide a build's inputs. */
export function withInputFlags(command: Command): Command {
  return command
    .addOption(archOption('architectures (default: all that a flavor declares)'))
    .option('--cuda-image <ref>', "replace the root flavor's image; latest means its own")
    .option('--base-image <ref>', "replace the named flavor's parent, and build no ancestor")
    .option('--source-overrides <NAME=URL#REF,…>', 'build these sources from other commits', repeated)
    .option('--patches <NAME=patch,…>', 'replace the patches of a source; NAME=, means none', repeated)
    .addOption(mockOption())
    .addOption(dateOption())
    .addOption(lockOption());
}

/** What `flavor` and `plan` share. */
export function withBuildFlags(command: Command): Command {
  return withInputFlags(command.option('--all', 'every flavor'))
    .option('--stage <stage>', 'only mealkit, or only final and what it needs')
    .option('--force', 'rebuild the named flavors, without the cache')
    .option('-j, --jobs <n>', 'builds at once on each builder (default: 4)', wholeNumber)
    .option('--fail-fast', 'stop all builds at the first failure')
    .option('--load', 'load the named flavors into Docker')
    .option('--records <dir>', 'where the records go (default: .imgbuild/records)');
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
