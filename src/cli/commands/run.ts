import { Option, type Command } from 'commander';
import { markdownText } from '../../base/markdown.js';
import { run, type RunOptions, type RunResult } from '../../index.js';
import { describePromotion } from '../../nightly/options.js';
import { describeBump } from '../../sources/outcome.js';
import { withInputFlags } from '../build-flags.js';
import { describeLanding } from '../bump-reply.js';
import {
  examples,
  list,
  onDiskOption,
  revisionOption,
  wholeNumber,
  type Register,
  type CommandReply,
} from '../command.js';
import { tally } from '../table.js';

/** What `run` and `ci plan` share. */
export function withRunFlags(command: Command): Command {
  return withInputFlags(command)
    .option('--publish', 'write to the real repositories; without this flag, only mock repositories are written')
    .option('--bump', 'first pin each source to the newest commit of its branch')
    .option('--land', 'commit and push the new pins if the run passes; otherwise open a draft pull request');
}

export const runCommand: Register = (program, perform) => {
  withRunFlags(program.command('run'))
    .description('run all the steps of a nightly: bump, build, verify, publish, promote, land and report')
    .argument('[names...]', 'the flavors to work on (default: all)', list)
    .option('--fresh', 'look up the source commits and base images again, instead of resuming an earlier run')
    .option('--only <steps>', 'run only these steps: build, verify, publish, promote, land or report', list)
    .option('-j, --jobs <n>', 'how many builds run at the same time on each builder (default: 4)', wholeNumber)
    .addOption(revisionOption())
    .option('--allow-partial', 'publish although an architecture is missing')
    .option('--allow-overrides', 'publish what was built with other sources, patches, args or base image')
    .option('--allow-older', 'move the moving and verified tags even if a later release has them')
    .option('--allow-future', 'run even if the date is more than two days in the future')
    .addOption(onDiskOption())
    .option('--records <dir>', 'write the build records to this folder (default: .imgbuild/records)')
    .option('--out <dir>', 'write the report to this folder (default: .imgbuild/report)')
    .addOption(
      new Option(
        '--needs <json>',
        'GitHub\'s "needs" context; the run fails if one of those jobs failed or was cancelled',
      ).env('IMGBUILD_NEEDS'),
    )
    .option('--file-issue', 'open a GitHub issue if a real run fails (default: only in a scheduled GitHub run)')
    .addHelpText('after', examples('run', 'run --publish --bump --land', 'run jax --publish --revision 2'))
    .action((flavors: string[], flags: RunOptions) =>
      perform(async (common) => reply(await run({ ...common, ...flags, flavors }))),
    );
};

function reply(json: RunResult): CommandReply {
  const { date, mock, outcome, resumed, bump, build, verify, publish, promote, land, report, issue, troubles } = json;
  const count = <T>(items: readonly T[], describe: (item: T) => string): string =>
    tally(items.map((item) => ({ status: describe(item) })));
  const steps = {
    bump: bump && (resumed ? 'kept the pins of the earlier run' : count(bump, describeBump) || 'no sources'),
    build: build && tally([...build.images, ...build.artifacts]),
    verify:
      verify &&
      (tally(verify.results.map(({ status, reused }) => ({ status: reused ? `${status} before` : status }))) ||
        'no suites'),
    publish: publish && tally(publish.images),
    promote: promote && count(promote, describePromotion),
    channels: json.channels && count(json.channels, describePromotion),
    land: land && describeLanding(land),
    report: report?.folder,
    issue: issue?.url,
  };
  const lines = [
    ...Object.entries(steps).flatMap(([name, text]) => (text ? [`${name.padEnd(8)} ${text}`] : [])),
    '',
    `The ${mock ? 'mock ' : ''}run of ${date} ${troubles.length === 0 ? 'went well.' : 'had trouble:'}`,
    ...troubles.map((line) => `  ${line.replaceAll('\n', '\n    ')}`),
  ];
  const summary = [`### Run\n\n${markdownText(lines.join('\n'))}`, report?.markdown].filter(Boolean).join('\n\n');
  return { json, outcome, text: lines.join('\n').trim(), summary, outputs: { date, outcome } };
}
