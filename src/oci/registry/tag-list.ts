import { failure } from '../../base/errors.js';
import { nextLink } from './addresses.js';
import type { Purpose } from './errors.js';
import type { RegistryHost } from './host.js';
import { header, type HttpResponse } from './http.js';
import type { Remote } from './remote.js';

/** The most that ECR allows. */
const PAGE_SIZE = 1000;
/** Room for the tag that is asked for again, for one more, and for the cursor, which some registries repeat. */
const PROBE_SIZE = 3;
const MAX_TAGS = 1_000_000;
/** Registries choose round page sizes. */
const ROUND_SIZE = 50;
/** How a registry refuses a parameter. ECR takes only its own tokens for `last`. */
const REFUSALS = [400, 404, 405, 422, 501];

/** The longest page that each host has sent. A shorter one was not cut off. */
const longestPages = new WeakMap<RegistryHost, number>();
const hostsWithoutPages = new WeakSet<RegistryHost>();

/**
 * Every tag, in the registry's order and perhaps with repeats. A missing `Link` header does not prove the end, so
 * unless the last page was a short one, this asks what comes after it.
 */
export async function listAllTags(remote: Remote): Promise<string[]> {
  const purpose = remote.purpose('read', 'list the tags of');
  const first = await askForPage(remote, purpose, PAGE_SIZE);
  if (first.status === 404) return [];
  const tags = new Set<string>();
  let isContinued = false;
  for (let response = first; tags.size <= MAX_TAGS;) {
    const pages = await remote.readPages(purpose, response, 'tags');
    const known = tags.size;
    for (const tag of pages.flat()) if (typeof tag === 'string') tags.add(tag);
    const page = (pages.at(-1) ?? []).map(String);
    const longest = pages.reduce((most, { length }) => Math.max(most, length), longestPages.get(remote.host) ?? 0);
    longestPages.set(remote.host, longest);
    // Asked for what follows its very last tag, crane's registry starts again from the first.
    const cursor = page.at(-2) ?? page.at(-1);
    if (cursor === undefined || page.length < longest || hostsWithoutPages.has(remote.host)) return [...tags];
    if (tags.size === known) throw incomplete(remote, tags.size);

    const probe = await askForPage(remote, purpose, PROBE_SIZE, cursor);
    const following = REFUSALS.includes(probe.status) ? undefined : remote.readPage(purpose, probe, 'tags').map(String);
    const earlier = new Set([...tags].slice(0, [...tags].indexOf(cursor)));
    if (!following || following.some((tag) => earlier.has(tag))) {
      if (pages.length > 1 || (isContinued && page.length === 1) || hasLink(probe)) return [...tags];
      if (isContinued) throw incomplete(remote, tags.size);
      if (!following || following.length <= PROBE_SIZE) return listWithoutCursor(remote, purpose, [...tags]);
      // It ignores `n` as well, as distribution 2 does, so it has no pages.
      hostsWithoutPages.add(remote.host);
      return [...tags];
    }
    if (following.every((tag) => tags.has(tag)) && !hasLink(probe)) return [...tags];
    response = await askForPage(remote, purpose, PAGE_SIZE, cursor);
    isContinued = true;
  }
  throw incomplete(remote, tags.size);
}

/**
 * From a registry that ignores all paging, a list of just the size that was asked for is most likely whole, but nothing
 * can prove it. Writers go on, and their next tag ends the doubt. A delete cannot be undone, so it does not.
 */
export function refuseDoubtfulList(remote: Remote, tags: readonly string[]): void {
  const isLongest = tags.length === PAGE_SIZE && longestPages.get(remote.host) === PAGE_SIZE;
  if (isLongest && hostsWithoutPages.has(remote.host)) throw incomplete(remote, tags.length);
}

/** For a registry that does not take `last`. Its one page is in doubt only if it has a size that a limit would have. */
async function listWithoutCursor(remote: Remote, purpose: Purpose, tags: string[]): Promise<string[]> {
  if (tags.length % ROUND_SIZE !== 0) return tags;
  // One that marks a page that it cuts off would have marked the first.
  if (hasLink(await askForPage(remote, purpose, PROBE_SIZE))) return tags;
  const response = await askForPage(remote, purpose, MAX_TAGS);
  const all = REFUSALS.includes(response.status) ? tags : (await remote.readPages(purpose, response, 'tags')).flat();
  if (all.length % ROUND_SIZE !== 0) return all.map(String);
  throw incomplete(remote, all.length);
}

function askForPage(remote: Remote, purpose: Purpose, size: number, last?: string): Promise<HttpResponse> {
  const query = new URLSearchParams({ n: String(size), ...(last === undefined ? {} : { last }) });
  return remote.firstPage(purpose, `tags/list?${query.toString()}`);
}

function hasLink(response: HttpResponse): boolean {
  return nextLink(header(response, 'link')) !== undefined;
}

function incomplete({ name }: Remote, count: number): Error {
  return failure(
    'listing-incomplete',
    `cannot list all tags of ${name}: the list stops after ${count} tags, and there is no way to ask for more`,
    { hint: 'The registry, or a proxy in front of it, must send a Link header or support the "last" parameter.' },
  );
}
