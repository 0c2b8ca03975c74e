import { groupBy } from '../../base/collections.js';
import { count } from '../../base/text.js';
import { status, type StatusOptions, type StatusResult } from '../../index.js';
import { describeCell, describeState, listCells, listNotes, listStages } from '../../report/status/wording.js';
import { examples, list, mockOption, onDiskOption, type CommandReply, type Register } from '../command.js';
import { table } from '../table.js';

const MOST_NAMED = 4;

export const statusCommand: Register = (program, perform) => {
  program
    .command('status')
    .description('show what is newest, verified and in each channel, what is held back, and what is out of date')
    .argument('[flavors...]', 'the flavors to show (default: all)', list)
    .option('--check', 'exit with 1 if a flavor is stale, has a broken tag or mirror, or cannot be read')
    .option('--max-age <duration>', 'also count a newest or verified release that is older than this, such as 36h')
    .addOption(mockOption())
    .addOption(onDiskOption())
    .addHelpText('after', examples('status', 'status jax maxtext', 'status --check --max-age 2d'))
    .action((flavors: string[], { check = false, ...flags }: StatusOptions & { check?: boolean }) =>
      perform(async (common) => statusReply(await status({ ...common, ...flags, flavors }), check)),
    );
};

function statusReply(result: StatusResult, check: boolean): CommandReply {
  const { ok, flavors } = result;
  const rows = flavors.map((each) => [each.flavor, ...listCells(each).map(describeCell), describeState(each)]);
  // A base that moves, or a registry that is down, affects the whole family in the same way.
  const notes = groupBy(
    flavors.flatMap((each) => listNotes(each).map(({ kind, text }) => ({ name: each.flavor, kind, text }))),
    ({ kind, text }) => `${kind}: ${text}`,
  );
  const lines = [...notes].map(([note, same]) => {
    const names = same.map(({ name }) => name);
    const who = names.length > MOST_NAMED && names.length === flavors.length ? 'every flavor' : names.join(', ');
    return `${who}: ${note}`;
  });
  const failing = count(flavors.filter((each) => !each.ok).length, 'flavor');
  const verdict = ok ? 'The check passed.' : `The check failed for ${failing}.`;
  return {
    json: result,
    outcome: check && !ok ? 'failed' : 'done',
    text: [table(['flavor', ...listStages(flavors), 'state'], rows), lines.join('\n'), check ? verdict : '']
      .filter(Boolean)
      .join('\n\n'),
    outputs: { ok: String(ok) },
  };
}
