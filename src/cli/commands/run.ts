import { Option, type Command } from 'commander';
import { markdownText } from '../../base/markdown.js';
import { run, type RunOptions, type RunResult } from '../../index.js';
import { withInputFlags } from '../build-flags.js';
import { describeLanding } from '../bump-reply.js';
import { examples, list, revisionOption, wholeNumber, type Register, type CommandReply } from '../command.js';
import { tally } from '../table.js';

/** What `run` and `ci plan` share. */
export function withRunFlags(command: Command): Command {
  return withInputFlags(command)
    .option('--publish', 'write the real repositories; without it, this is a mock run')
    .option('--bump', 'move the source pins first')
    .option('--land', 'land the moved pins if all goes well, else open a draft pull request');
}

export const runCommand: Register = (program, perform) => {
  withRunFlags(program.command('run'))
    .description('the whole nightly: bump, build, verify, publish, promote, land, report')
    .argument('[names...]', 'flavors (default: all)', list)
    .option('--fresh', 'do not keep the pins and base images of an earlier run of this date')
    .option('--only <steps>', 'only some of build, verify, publish, promote, land and report', list)
    .option('-j, --jobs <n>', 'builds at once on each builder (default: 4)', wholeNumber)
    .addOption(revisionOption())
    .option('--allow-partial', 'publish although an architecture is missing')
    .option('--allow-overrides', 'publish what was built with other sources, patches or base image')
    .option('--on-disk', 'use the on-disk store in place of every repository')
    .option('--records <dir>', 'where the records go (default: .imgbuild/records)')
    .option('--out <dir>', 'where the report goes (default: .imgbuild/report)')
    .addOption(new Option('--needs <json>', "GitHub's needs context, for the report's gate").env('IMGBUILD_NEEDS'))
    .option('--file-issue', "open a GitHub issue if a real run fails (default: on GitHub's schedule)")
    .addHelpText('after', examples('run', 'run --publish --bump --land', 'run jax --publish --revision 2'))
    .action((flavors: string[], flags: RunOptions) =>
      perform(async (common) => reply(await run({ ...common, ...flags, flavors }))),
    );
};

function reply(json: RunResult): CommandReply {
  const { date, mock, outcome, bump, build, verify, publish, promote, land, report, issue, troubles } = json;
  const steps = {
    bump: bump && (tally(bump) || 'no sources'),
    build: build && tally([...build.images, ...build.artifacts]),
    verify:
      verify &&
      (tally(verify.results.map(({ status, reused }) => ({ status: reused ? `${status} before` : status }))) ||
        'no suites'),
    publish: publish && tally(publish.images),
    promote: promote && tally(promote),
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
