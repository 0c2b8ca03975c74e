import { GithubError, type Github } from './api.js';

/** GitHub refuses a body of more than 65,536 characters. */
const MAX_BODY_LENGTH = 60_000;

export interface Message {
  readonly title: string;
  readonly body: string;
}

export interface Thread {
  readonly number: number;
  readonly url: string;
  readonly action: 'opened' | 'updated';
}

interface Item {
  readonly number: number;
  readonly html_url: string;
  readonly body?: string | null;
  readonly pull_request?: unknown;
}

export interface PullRequest extends Item {
  readonly head: { readonly ref: string; readonly repo?: { readonly full_name?: string } | null };
}

function truncateBody(body: string): string {
  return body.length > MAX_BODY_LENGTH ? `${body.slice(0, MAX_BODY_LENGTH)}\n\n(cut short)` : body;
}

/** The open pull request into `base` from a branch of this same repository whose name starts so. */
export async function findPullRequest(
  github: Github,
  base: string,
  branchPrefix: string,
): Promise<PullRequest | undefined> {
  const open = await github.list<PullRequest>(
    `/repos/${github.repository}/pulls?state=open&base=${encodeURIComponent(base)}`,
  );
  const isOurs = ({ head }: PullRequest): boolean =>
    head.ref.startsWith(branchPrefix) &&
    (head.repo === undefined || head.repo?.full_name?.toLowerCase() === github.repository.toLowerCase());
  return open.find(isOurs);
}

export async function openDraft(github: Github, head: string, base: string, { title, body }: Message): Promise<Thread> {
  const open = (draft: boolean): Promise<Item> =>
    github.call('POST', `/repos/${github.repository}/pulls`, { title, head, base, draft, body: truncateBody(body) });
  const { number, html_url: url } = await open(true).catch((error: unknown) => {
    // Some plans have no drafts.
    if (error instanceof GithubError && error.isDraftRefused) return open(false);
    throw error;
  });
  return { number, url, action: 'opened' };
}

export async function rewritePullRequest(
  github: Github,
  { number, html_url: url }: Item,
  { title, body }: Message,
): Promise<Thread> {
  await github.call('PATCH', `/repos/${github.repository}/pulls/${number}`, { title, body: truncateBody(body) });
  return { number, url, action: 'updated' };
}

export async function comment(github: Github, { number, html_url: url }: Item, body: string): Promise<Thread> {
  await github.call('POST', `/repos/${github.repository}/issues/${number}/comments`, { body: truncateBody(body) });
  return { number, url, action: 'updated' };
}

/** Opens one issue a topic, or comments on the open one. It lists them, since GitHub's search lags behind. */
export async function fileIssue(
  github: Github,
  topic: string,
  label: string,
  { title, body }: Message,
): Promise<Thread> {
  const marker = `<!-- imgbuild: ${topic} -->`;
  const open = await github.list<Item>(
    `/repos/${github.repository}/issues?state=open&labels=${encodeURIComponent(label)}`,
  );
  const known = open.find((item) => item.pull_request === undefined && item.body?.startsWith(marker));
  if (known) return comment(github, known, `### ${title}\n\n${body}`);
  const { number, html_url: url } = await github.call<Item>('POST', `/repos/${github.repository}/issues`, {
    title,
    labels: [label],
    body: truncateBody(`${marker}\n${body}`),
  });
  return { number, url, action: 'opened' };
}
