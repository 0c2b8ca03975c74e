import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { text } from 'node:stream/consumers';

type Reply = [status: number, body?: unknown, headers?: Record<string, string>];
export type Route = (method: string, url: URL, body: any) => Reply | undefined | Promise<Reply | undefined>;

export interface FakeGithub {
  /** Lay these over a command's environment. */
  env: Record<string, string>;
  pulls: any[];
  issues: any[];
  comments: { number: number; body: string }[];
  /** Asked first, for faults and further endpoints. */
  route?: Route;
  /** Serves pages of this size, with no Link header. */
  pageSize?: number;
  stop(): Promise<void>;
}

/** A stand-in for the parts of GitHub's API that imgbuild uses. It serves two items a page, so that paging is always tried. */
export async function startGithub(): Promise<FakeGithub> {
  const token = 'ghs_test_token';
  const own: Route = (method, url, body) => {
    const [, kind, number, comments] =
      /^\/repos\/acme\/images\/(pulls|issues)(?:\/(\d+)(\/comments)?)?$/.exec(url.pathname) ?? [];
    const items = kind === 'pulls' ? github.pulls : github.issues;
    const [base, label] = [url.searchParams.get('base'), url.searchParams.get('labels')];
    if (!kind) return undefined;
    if (method === 'GET') {
      return [
        200,
        items.filter(
          (item) => item.state === 'open' && (!base || item.base === base) && (!label || item.labels.includes(label)),
        ),
      ];
    }
    if (comments) return [201, { id: github.comments.push({ number: Number(number), body: body.body }) }];
    if (method === 'PATCH')
      return [
        200,
        Object.assign(
          items.find((item) => item.number === Number(number)),
          body,
        ),
      ];
    const next = github.pulls.length + github.issues.length + 1;
    const head = body.head && { ref: body.head, repo: { full_name: 'acme/images' } };
    items.push({
      ...body,
      head,
      number: next,
      state: 'open',
      html_url: `https://github.invalid/acme/images/${kind}/${next}`,
    });
    return [201, items.at(-1)];
  };
  const server = createServer(async (request, response) => {
    const url = new URL(request.url!, 'http://github.invalid');
    const body = JSON.parse((await text(request)) || 'null');
    const isAllowed = request.headers.authorization?.endsWith(` ${token}`);
    const reply = isAllowed
      ? ((await github.route?.(request.method!, url, body)) ?? (await own(request.method!, url, body)))
      : [401, { message: 'Bad credentials' }];
    const [status, content, headers] = (reply ?? [404, { message: 'Not Found' }]) as Reply;
    const size = github.pageSize ?? 2;
    const end = size * Number(url.searchParams.get('page') ?? 1);
    const link =
      Array.isArray(content) && content.length > end && !github.pageSize ? { link: '<next>; rel="next"' } : {};
    response.writeHead(status, { 'content-type': 'application/json', ...link, ...headers });
    response.end(JSON.stringify(Array.isArray(content) ? content.slice(end - size, end) : content));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const github: FakeGithub = {
    env: {
      GITHUB_API_URL: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
      GITHUB_TOKEN: token,
      GITHUB_REPOSITORY: 'acme/images',
    },
    pulls: [],
    issues: [],
    comments: [],
    stop: async () => server.close().closeAllConnections(),
  };
  return github;
}
