import { Github } from '../adapters/github/api.js';
import { fileIssue, type Thread } from '../adapters/github/threads.js';
import { runContext, type ContextOptions } from '../base/events.js';

/** Opens or updates the issue for failed runs. It reads no project and no registry, since either may be what broke. */
export function fileAlert(options: ContextOptions): Promise<Thread> {
  const context = runContext(options);
  const lines = ['The log of its "plan" or "report" job says why.', context.ci.runUrl];
  return fileIssue(new Github(context), 'failed run', 'nightly-failure', {
    title: 'A scheduled run ended without a report',
    body: lines.filter(Boolean).join('\n\n'),
  });
}
