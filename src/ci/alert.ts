import { runContext, type ContextOptions } from '../base/events.js';
import { Github } from '../adapters/github/api.js';
import { fileIssue, type Thread } from '../adapters/github/threads.js';
import { formatRunUrl } from '../adapters/github/workflow-run.js';

/** Opens or updates the issue for failed runs. It reads no project and no registry, since either may be what broke. */
export function fileAlert(options: ContextOptions): Promise<Thread> {
  const context = runContext(options);
  const lines = ['The log of its "plan" or "report" job says why.', formatRunUrl(context.env)];
  return fileIssue(new Github(context), 'failed run', 'nightly-failure', {
    title: 'A scheduled run ended without a report',
    body: lines.filter(Boolean).join('\n\n'),
  });
}
