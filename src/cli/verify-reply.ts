import { markdownTable } from '../base/markdown.js';
import { formatSeconds } from '../base/text.js';
import type { VerifyResult, VerifySeveralResult } from '../index.js';
import type { CommandReply } from './command.js';
import { brief, table, tally } from './table.js';

export function verifyReply(result: VerifyResult | VerifySeveralResult): CommandReply {
  const head = ['flavor', 'suite', 'arch', 'cell', 'status', 'tests', 'time', 'image', 'reason'];
  const rows = result.results.map(
    ({ flavor, suite, arch, cell, status, counts, seconds, image, reason, flaky, reused, required }) => {
      const notes = [flaky && 'flaky', reused && 'reused', !required && 'not required'].filter(Boolean).join(', ');
      return [
        flavor,
        suite,
        arch,
        cell,
        notes ? `${status} (${notes})` : status,
        counts ? `${counts.passed}/${counts.passed + counts.failed}` : '',
        seconds === undefined ? '' : formatSeconds(seconds),
        brief(image),
        reason ?? '',
      ];
    },
  );
  const total = tally(result.results) || 'no suite is declared for that architecture';
  const skipped = 'skipped' in result ? result.skipped.map(({ reason }) => `\nskipped: ${reason}`).join('') : '';
  return {
    json: result,
    outcome: result.ok ? 'done' : 'failed',
    text: `${table(head, rows)}\n\n${total}${skipped}`.trim(),
    outputs: { json: JSON.stringify(result) },
    summary: `### Verify: ${total}\n\n${markdownTable(head, rows)}`,
  };
}
