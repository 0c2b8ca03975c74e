import path from 'node:path';
import { report, type ReportOptions, type ReportResult } from '../../index.js';
import { dateOption, examples, list, mockOption, wholeNumber, type Register, type CommandReply } from '../command.js';
import { table } from '../table.js';

export const reportCommand: Register = (program, perform) => {
  program
    .command('report')
    .description('write badges, a summary and a dashboard, and fail if a build or a required suite did')
    .argument('[flavors...]', 'default: all', list)
    .option('--out <dir>', 'where to write (default: .imgbuild/report)')
    .option('--records <dir>', 'the records to read (default: .imgbuild/records; with none, the moving tags)')
    .option('--lock <file>', 'report on the run that "plan --out" froze, and miss none of its work')
    .option('--nights <n>', 'how many dated tags the trends cover (default: 30)', wholeNumber)
    .option('--needs <json>', 'GitHub\'s "needs" context: failed and cancelled jobs fail the gate')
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
  const gate = ok ? 'The gate passes.' : `The gate fails:\n${problems.map((problem) => `  ${problem}`).join('\n')}`;
  const page = path.relative('.', path.join(folder, 'index.html'));
  return {
    json: result,
    outcome: ok ? 'done' : 'failed',
    text: `${table(['flavor', 'arch', 'build', 'suites'], rows)}\n\n${gate}\nDashboard: ${page}`,
    outputs: { ok: String(ok), folder },
    summary: markdown,
  };
}
