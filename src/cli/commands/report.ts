import path from 'node:path';
import { report, type ReportOptions, type ReportResult } from '../../index.js';
import { dateOption, examples, list, mockOption, wholeNumber, type Register, type CommandReply } from '../command.js';
import { table } from '../table.js';

export const reportCommand: Register = (program, perform) => {
  program
    .command('report')
    .description('write badges, a summary and a dashboard; exit with 1 if a build or a required suite failed')
    .argument('[flavors...]', 'the flavors to report on (default: all)', list)
    .option('--out <dir>', 'write the report to this folder (default: .imgbuild/report)')
    .option(
      '--records <dir>',
      'read the build records from this folder (default: .imgbuild/records); if there are none, report on the moving tags',
    )
    .option('--lock <file>', 'report on the run in this lock file, and fail if any of its planned work is missing')
    .option('--nights <n>', 'how many dated tags the trends cover (default: 30)', wholeNumber)
    .option(
      '--needs <json>',
      'GitHub\'s "needs" context; the report fails if one of those jobs failed or was cancelled',
    )
    .addOption(dateOption())
    .addOption(mockOption())
    .addHelpText(
      'after',
      examples('report', 'report jax --nights 90 --out site', 'report --lock lock.json --needs "$NEEDS"'),
    )
    .action((flavors: string[], flags: ReportOptions) =>
      perform(async (common) => reportReply(await report({ ...common, ...flags, flavors }))),
    );
};

function reportReply(result: ReportResult): CommandReply {
  const { ok, problems, folder, markdown } = result;
  const rows = result.flavors.flatMap(({ name, builds, suites }) =>
    builds.map(({ arch, status, origin }) => {
      const own = suites.filter((each) => each.arch === arch);
      return [name, arch, origin ?? status, own.map((each) => `${each.suite} ${each.status}`).join(', ')];
    }),
  );
  const outcome = ok ? 'The run passed.' : `The run failed:\n${problems.map((problem) => `  ${problem}`).join('\n')}`;
  const page = path.relative('.', path.join(folder, 'index.html'));
  return {
    json: result,
    outcome: ok ? 'done' : 'failed',
    text: `${table(['flavor', 'arch', 'build', 'suites'], rows)}\n\n${outcome}\nDashboard: ${page}`,
    outputs: { ok: String(ok), folder },
    summary: markdown,
  };
}
