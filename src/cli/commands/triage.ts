import { count } from '../../base/text.js';
import { triage, type TriageOptions, type TriageResult } from '../../index.js';
import { archOption, examples, list, mockOption, type Register } from '../command.js';

export const triageCommand: Register = (program, perform) => {
  program
    .command('triage')
    .description('find the release, and then the commit, that broke a test suite')
    .argument('<flavor>')
    .option('--suite <names...>', 'the suites to look at (default: the required ones)', list)
    .addOption(archOption('the architectures to look at'))
    .option('--good <image>', 'the tag, date or reference of an image that passes (default: the verified tag)')
    .option('--bad <image>', 'the tag, date or reference of an image that fails (default: the moving tag)')
    .option('--out <dir>', 'write the report to this folder (default: .imgbuild/triage/<flavor>)')
    .option('--file-issue', 'open a GitHub issue for the flavor, or comment on the open one')
    .addOption(mockOption())
    .addHelpText('after', examples('triage maxtext', 'triage jax --suite unit --good 2026-01-02 --file-issue'))
    .action((flavor: string, flags: TriageOptions & { suite?: string[] }) =>
      perform(async (common) => {
        const json = await triage({ ...common, ...flags, flavor, suites: flags.suite });
        return {
          json,
          text: describe(json),
          summary: json.markdown,
          outcome: json.cause === 'unconfirmed' ? 'failed' : 'done',
        };
      }),
    );
};

function describe({
  summary,
  suspects = [],
  lastGood,
  firstBad,
  reproduce,
  testRuns,
  files,
  issue,
}: TriageResult): string {
  const lines = [
    summary,
    ...suspects.map(({ source, id, subject, url }) => `  ${source} ${id} ${subject} ${url ?? ''}`.trimEnd()),
    `\nBetween ${lastGood.name} and ${firstBad.name}, after ${count(testRuns, 'test run')}.`,
    reproduce && `Reproduce: ${reproduce}`,
    `Report: ${files.join(', ')}`,
    issue && `Issue: ${issue.url}`,
  ];
  return lines.filter(Boolean).join('\n');
}
