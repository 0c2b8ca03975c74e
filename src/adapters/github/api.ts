import { setTimeout as sleep } from 'node:timers/promises';
import pLimit from 'p-limit';
import { describeError, failure, ImgbuildError } from '../../base/errors.js';
import type { RunContext } from '../../base/events.js';
import { ApiClient } from '../api-client.js';

const ATTEMPTS = 4;
const LONGEST_WAIT_SECONDS = 300;
const MAX_PAGES = 1000;
const PAGE_SIZE = 100;

export class GithubError extends ImgbuildError {
  readonly status: number;
  /** The repository's plan has no draft pull requests. GitHub says so only in words. */
  readonly isDraftRefused: boolean;

  constructor(status: number, message: string, cause: unknown) {
    const hint = status === 401 || status === 403 ? "Check GITHUB_TOKEN, and the workflow's permissions." : undefined;
    super('failed', 'github-failed', message, { hint, cause });
    this.status = status;
    this.isDraftRefused = status === 422 && /draft/i.test(describeError(cause));
  }
}

interface RequestFailure {
  readonly status?: number;
  readonly message?: string;
  readonly response?: { readonly headers: Readonly<Record<string, string | undefined>> };
}

/** GitHub's REST API, at `GITHUB_API_URL`. Without a token it is never contacted. */
export class Github {
  readonly #context: RunContext;
  readonly #token: string;
  readonly #client: ApiClient;
  /** GitHub asks for one request at a time, and a wait for its rate limit then holds back the rest. */
  readonly #inTurn = pLimit(1);
  readonly #callsToLeave?: number;
  #remainingCalls = Infinity;

  /** With `callsToLeave`, a call that would leave less of the hourly limit fails as `rate-limited`, and does not wait. */
  constructor(context: RunContext, callsToLeave?: number) {
    const token = [context.env.GITHUB_TOKEN, context.env.GH_TOKEN].find(Boolean);
    if (!token) throw failure('github-no-token', 'there is no GitHub token', { hint: 'Set GITHUB_TOKEN.' });
    this.#context = context;
    this.#token = token;
    this.#client = new ApiClient(context);
    this.#callsToLeave = callsToLeave;
  }

  /** As of the last answer. Infinite before the first, and on a server that has no limit. */
  get spareCalls(): number {
    return this.#callsToLeave === undefined ? Infinity : this.#remainingCalls - this.#callsToLeave;
  }

  /** `owner/name`. */
  get repository(): string {
    const slug = this.#context.ci.repository;
    if (slug && /^[\w.-]+\/[\w.-]+$/.test(slug)) return slug;
    throw failure('github-no-repository', 'the GitHub repository is not known', {
      hint: 'Set GITHUB_REPOSITORY to owner/name.',
    });
  }

  async call<T>(method: string, path: string, data?: object): Promise<T> {
    return (await this.#inTurn(() => this.#request(method, path, data))).data as T;
  }

  /** Every page. Pages are asked for by number, so that the token goes to no other address. */
  async list<T>(path: string): Promise<T[]> {
    const items: T[] = [];
    for (let page = 1; page <= MAX_PAGES; page++) {
      const { data, headers } = await this.#request(
        'GET',
        `${path}${path.includes('?') ? '&' : '?'}per_page=${PAGE_SIZE}&page=${page}`,
      );
      if (!Array.isArray(data)) break;
      items.push(...(data as T[]));
      // A full page with no Link header at all says nothing about the next.
      if (!(headers.link?.includes('rel="next"') ?? data.length >= PAGE_SIZE)) return items;
    }
    throw failure('github-failed', `GitHub's response for ${path} is not a list, or has too many pages`);
  }

  async #request(method: string, path: string, data?: object): Promise<{ data: unknown; headers: { link?: string } }> {
    const { env, signal, emit } = this.#context;
    const { request } = await import('@octokit/request');
    const baseUrl = (env.GITHUB_API_URL ?? 'https://api.github.com').replace(/\/$/, '');
    for (let attempt = 1; ; attempt++) {
      this.#requireSpareCall();
      try {
        const headers = { authorization: `Bearer ${this.#token}` };
        const response = await request({
          method: method as 'GET',
          baseUrl,
          url: path,
          headers,
          data,
          request: { fetch: this.#client.fetch },
        });
        this.#noteRemaining(response.headers['x-ratelimit-remaining']);
        return response;
      } catch (cause) {
        signal.throwIfAborted();
        this.#noteRemaining((cause as RequestFailure).response?.headers['x-ratelimit-remaining']);
        if (this.#remainingCalls === 0) this.#requireSpareCall();
        const seconds = attempt < ATTEMPTS ? secondsToWait(method, cause as RequestFailure, attempt) : undefined;
        const message = `GitHub refused ${method} ${path.replace(/\?.*/, '')}: ${describeError(cause).replaceAll(this.#token, '***')}`;
        if (seconds === undefined || seconds > LONGEST_WAIT_SECONDS)
          throw new GithubError((cause as RequestFailure).status ?? 0, message, cause);
        emit({ type: 'debug', message: `${message}; trying again in ${seconds}s` });
        await sleep(seconds * 1000, undefined, { signal });
      }
    }
  }

  #noteRemaining(header: string | undefined): void {
    if (/^\d+$/.test(header ?? '')) this.#remainingCalls = Number(header);
  }

  #requireSpareCall(): void {
    if (this.spareCalls <= 0) throw failure('rate-limited', "GitHub's hourly limit on API calls is nearly used up");
  }
}

function secondsToWait(
  method: string,
  { status = 0, message = '', response }: RequestFailure,
  attempt: number,
): number | undefined {
  const headers = response?.headers ?? {};
  if (status === 403 || status === 429) {
    const [after, reset] = [Number(headers['retry-after']), Number(headers['x-ratelimit-reset'])];
    if (after >= 0) return after;
    if (headers['x-ratelimit-remaining'] === '0' && reset > 0) return Math.max(1, reset - Date.now() / 1000);
    return status === 429 || /rate limit/i.test(message) ? 60 * attempt : undefined;
  }
  // A POST that failed may still have made its issue or pull request.
  return status >= 500 && method !== 'POST' ? attempt / 2 : undefined;
}
