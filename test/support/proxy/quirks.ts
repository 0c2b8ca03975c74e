import { createHash } from 'node:crypto';
import { jsonAnswer, readOf, registryError, type Answer, type Call, type Handler } from './request.js';

const OCI_INDEX = 'application/vnd.oci.image.index.v1+json';
const ANY_MANIFEST = [
  OCI_INDEX,
  'application/vnd.oci.image.manifest.v1+json',
  'application/vnd.docker.distribution.manifest.list.v2+json',
  'application/vnd.docker.distribution.manifest.v2+json',
].join(', ');

const IMMUTABLE = {
  ecr: registryError(400, 'TAG_INVALID', 'The image tag cannot be overwritten because the repository is immutable.'),
  quay: registryError(409, 'TAG_IMMUTABLE', 'tag is immutable'),
  harbor: registryError(412, 'PRECONDITION', 'Failed to process request due to the tag configured as immutable.'),
};

const EMPTY_BLOB = {
  ecr: registryError(400, 'BLOB_UPLOAD_INVALID', 'The upload cannot be completed because it does not have any parts.'),
  'artifact-registry': { status: 400 },
};

/** The part of GitLab's list of media types that these tests can meet. */
const GITLAB_TYPES = new RegExp(
  String.raw`^application/(octet-stream|json|vnd\.(oci\.(image|empty)\.|docker\.|in-toto\+json$|unknown\.config\.v1\+json$))`,
);

export interface UploadQuirks {
  /** Refuses a blob of no bytes, in that vendor's words. */
  noEmptyBlobs?: keyof typeof EMPTY_BLOB;
  /** Answers 413 to a longer body, like a web server in front of the registry. */
  maxBody?: number;
  /** Answers 405 to every PATCH. */
  noPatch?: boolean;
  /** Answers 416 to a longer chunk, like GHCR. */
  maxChunk?: number;
  /** Answers 400 to a chunk that follows a shorter one than this, like ECR. */
  minChunk?: number;
  /** Names `minChunk` in `OCI-Chunk-Min-Length`. */
  announceMinChunk?: boolean;
  /** Answers a PATCH with 201 and a `Range` that does not advance, like ECR. */
  oddReplies?: boolean;
  /** Answers 416 to a chunk at the wrong offset, like distribution 3. */
  checkOffsets?: boolean;
  /** Keeps what arrived of a broken PATCH, and reports it in the session's status, like distribution 3. */
  keepsParts?: boolean;
}

export interface TagPaging {
  /** The most tags on a page, whatever `n` says. */
  cap?: number;
  /** `wrap` starts again after the last tag, like crane's registry. `refuse` answers 405, like ECR. */
  last?: 'ignore' | 'wrap' | 'inclusive' | 'refuse';
  link?: boolean;
}

export interface Quirks {
  /** Sends blob downloads on to another origin, with a signed address. */
  redirectBlobs?: boolean;
  /** Sends the whole blob when asked for a range. */
  ignoreRanges?: boolean;
  /** The most tags or referrers on one page. */
  pageSize?: number;
  /** Pages tags by `n` and `last`, with no `Link` header unless `link` is set. */
  tagPaging?: TagPaging;
  /** Adds the referrers API, for manifests that are pushed through the proxy. */
  referrers?: boolean;
  /** Refuses to write a tag that exists, even with the same digest, in that vendor's words. */
  immutableTags?: keyof typeof IMMUTABLE;
  /** Honours `If-Match` on a tag write. */
  conditionalTags?: boolean;
  rejectOciIndexes?: boolean;
  /** Refuses an artifact, config or layer whose type is not on a list, like GitLab. */
  knownTypesOnly?: boolean;
  /** Refuses a manifest whose subject the repository lacks, like GitLab and Quay. */
  subjectFirst?: boolean;
  /** Announces a quota of pulls on each manifest, like Docker Hub. */
  countsPulls?: boolean;
  /** Opens an upload in place of every mount. */
  noMounts?: boolean;
  /** Only these repositories exist, and a push creates none. */
  repositories?: readonly string[];
  uploads?: UploadQuirks;
}

/** Makes plain distribution behave like the vendors' registries. */
export class Vendor {
  readonly #forward: Handler;
  readonly #storageOrigin: string;
  /** By repository and subject, then by digest. */
  readonly #referrers = new Map<string, Map<string, object>>();
  readonly #sessions = new Map<string, { received: number; lastChunk: number }>();
  /** By session: the address with the registry's latest `_state`, once the last PATCH is stored. */
  readonly #addresses = new Map<string, Promise<URL>>();
  readonly #signed = new Map<string, Call>();

  constructor(forward: Handler, storageOrigin: string) {
    this.#forward = forward;
    this.#storageOrigin = storageOrigin;
  }

  async answer(call: Call, quirks: Quirks): Promise<Answer> {
    const { kind, method, repository, reference, url } = call.request;
    if (repository && quirks.repositories && !quirks.repositories.includes(repository)) {
      return registryError(404, 'NAME_UNKNOWN', `The repository with name '${repository}' does not exist`);
    }
    if (kind === 'storage' || (kind === 'blob' && method === 'GET')) return this.#download(call, quirks);
    if (kind === 'manifest' && method === 'PUT') return this.#putManifest(call, quirks);
    if (kind === 'upload' && method !== 'POST' && quirks.uploads?.keepsParts)
      return this.#keepParts(call, quirks.uploads);
    if (kind === 'upload') return this.#upload(call, quirks.uploads ?? {});
    if (kind === 'mount' && quirks.noMounts) {
      return this.#forward({ ...call, request: { ...call.request, url: new URL(url.pathname, url) } });
    }
    if (kind === 'tags' && (quirks.pageSize || quirks.tagPaging)) return this.#listTags(call, quirks);
    if (kind === 'referrers' && quirks.referrers) {
      const entries = [...(this.#referrers.get(`${repository}@${reference}`)?.values() ?? [])];
      const { items, link } = pageOf(entries, url, quirks.pageSize);
      const index = { schemaVersion: 2, mediaType: OCI_INDEX, manifests: items };
      return jsonAnswer(200, index, { 'content-type': OCI_INDEX, ...link });
    }
    const answer = await this.#forward(call);
    if (kind === 'manifest' && quirks.countsPulls) {
      return { ...answer, headers: { ...answer.headers, 'ratelimit-limit': '200;w=21600' } };
    }
    if (kind === 'manifest' && method === 'DELETE' && answer.status === 202) {
      for (const [key, entries] of this.#referrers) if (key.startsWith(`${repository}@`)) entries.delete(reference!);
    }
    return answer;
  }

  async #download(call: Call, { redirectBlobs, ignoreRanges }: Quirks): Promise<Answer> {
    const { kind, url, headers } = call.request;
    if (kind === 'blob' && redirectBlobs) {
      const head = await this.#forward(readOf(call, 'HEAD', url.pathname));
      if (head.status !== 200) return this.#forward(call);
      const signature = `signature-${this.#signed.size}`;
      this.#signed.set(signature, call);
      return { status: 307, headers: { location: `${this.#storageOrigin}/storage?signature=${signature}` } };
    }
    const original = kind === 'blob' ? call : this.#signed.get(url.searchParams.get('signature') ?? '');
    // S3 refuses a request that is signed twice.
    if (!original || (kind === 'storage' && headers.authorization)) return { status: 400 };
    const read = readOf(original, 'GET', original.request.url.pathname);
    if (headers.range && !ignoreRanges) read.request.headers.range = headers.range;
    return this.#forward(read);
  }

  async #putManifest(call: Call, quirks: Quirks): Promise<Answer> {
    const { repository, tag, url, headers } = call.request;
    if (quirks.rejectOciIndexes && headers['content-type'] === OCI_INDEX) {
      return registryError(400, 'MANIFEST_INVALID', 'manifest invalid');
    }
    const refusal = await this.#checkContent(call, quirks);
    if (refusal) return refusal;
    const condition = quirks.conditionalTags ? headers['if-match'] : undefined;
    if (tag && (quirks.immutableTags || condition)) {
      const current = await this.#forward(readOf(call, 'HEAD', url.pathname, ANY_MANIFEST));
      if (quirks.immutableTags && current.status === 200) return IMMUTABLE[quirks.immutableTags];
      if (condition && condition !== current.headers?.etag) return { status: 412 };
    }
    const answer = await this.#forward(call);
    if (!quirks.referrers || answer.status !== 201) return answer;

    const bytes = await call.body();
    const { subject, artifactType, config, annotations } = JSON.parse(bytes.toString());
    if (!subject) return answer;
    const digest = `sha256:${createHash('sha256').update(bytes).digest('hex')}`;
    const entry = { mediaType: headers['content-type'], digest, size: bytes.length, annotations };
    const key = `${repository}@${subject.digest}`;
    const entries = this.#referrers.get(key) ?? new Map();
    this.#referrers.set(key, entries.set(digest, { ...entry, artifactType: artifactType ?? config?.mediaType }));
    return { ...answer, headers: { ...answer.headers, 'oci-subject': subject.digest } };
  }

  async #checkContent(call: Call, { knownTypesOnly, subjectFirst }: Quirks): Promise<Answer | undefined> {
    if (!knownTypesOnly && !subjectFirst) return undefined;
    const { artifactType, config, layers = [], subject } = JSON.parse(String(await call.body()));
    const types = [artifactType, ...[config, ...layers].map((blob) => blob?.mediaType)];
    const unknown = knownTypesOnly && types.find((type) => type && !GITLAB_TYPES.test(type));
    if (unknown) {
      const detail = `unknown media type: ${unknown}`;
      return jsonAnswer(400, { errors: [{ code: 'MANIFEST_INVALID', message: 'manifest invalid', detail }] });
    }
    if (!subjectFirst || !subject) return undefined;
    const path = `/v2/${call.request.repository}/manifests/${subject.digest}`;
    const { status } = await this.#forward(readOf(call, 'HEAD', path, ANY_MANIFEST));
    return status === 200 ? undefined : registryError(400, 'MANIFEST_BLOB_UNKNOWN', 'blob unknown to registry');
  }

  #keepParts({ request, partialBody }: Call, quirks: UploadQuirks): Promise<Answer> {
    const earlier = this.#addresses.get(request.url.pathname) ?? request.url;
    const answer = Promise.all([earlier, partialBody!()]).then(([latest, body]) => {
      const url = request.method === 'PUT' ? request.url : latest;
      return this.#upload({ request: { ...request, url, size: body.length }, body: async () => body }, quirks);
    });
    const address = answer.then(
      ({ headers }) => (headers?.location ? new URL(headers.location, request.url) : earlier),
      () => earlier,
    );
    this.#addresses.set(request.url.pathname, address);
    return answer;
  }

  async #upload(call: Call, quirks: UploadQuirks): Promise<Answer> {
    const { maxBody = Infinity, maxChunk = Infinity, minChunk = 0 } = quirks;
    const { method, url, headers, size } = call.request;
    const session = this.#sessions.get(url.pathname);
    const range = headers['content-range'];
    if (size > maxBody) return { status: 413, body: '<html><h1>413 Request Entity Too Large</h1></html>' };
    if (quirks.noEmptyBlobs && url.searchParams.get('digest') === `sha256:${createHash('sha256').digest('hex')}`) {
      return EMPTY_BLOB[quirks.noEmptyBlobs];
    }
    if (method === 'PATCH' && quirks.noPatch) return registryError(405, 'UNSUPPORTED', 'no chunked uploads');
    if (range && (size > maxChunk || (quirks.checkOffsets && parseInt(range) !== (session?.received ?? 0)))) {
      return registryError(416, 'REQUESTED_RANGE_NOT_SATISFIABLE', 'bad chunk');
    }
    if (size > 0 && session && session.lastChunk < minChunk) {
      return registryError(400, 'BLOB_UPLOAD_INVALID', 'only the last chunk may be small');
    }
    const answer = await this.#forward(call);
    if (method === 'POST' && quirks.announceMinChunk) {
      return { ...answer, headers: { ...answer.headers, 'oci-chunk-min-length': String(minChunk) } };
    }
    if (method !== 'PATCH' || answer.status !== 202) return answer;
    this.#sessions.set(url.pathname, { received: (session?.received ?? 0) + size, lastChunk: size });
    return quirks.oddReplies ? { status: 201, headers: { ...answer.headers, range: '0-0' } } : answer;
  }

  async #listTags(call: Call, { pageSize, tagPaging }: Quirks): Promise<Answer> {
    const { url, repository } = call.request;
    const answer = await this.#forward(readOf(call, 'GET', url.pathname));
    if (answer.status !== 200) return answer;
    const tags: string[] = JSON.parse(String(answer.body)).tags ?? [];
    const last = tagPaging?.last === 'ignore' ? null : url.searchParams.get('last');
    if (last && tagPaging?.last === 'refuse') return registryError(405, 'UNSUPPORTED', 'Invalid parameter NextToken');
    const rest = tags.sort().filter((tag) => !last || tag > last || (tag === last && tagPaging?.last === 'inclusive'));
    const size = pageSize ?? Math.min(Number(url.searchParams.get('n') ?? Infinity), tagPaging?.cap ?? Infinity);
    const { items, link } = pageOf(
      pageSize || (rest.length === 0 && tagPaging?.last === 'wrap') ? tags : rest,
      url,
      size,
    );
    return jsonAnswer(200, { name: repository, tags: items }, pageSize || tagPaging?.link ? link : {});
  }
}

/** The cursor is opaque, as at ECR, so a client gets on only by following the link. */
function pageOf<T>(all: readonly T[], url: URL, size = Infinity): { items: T[]; link: { link?: string } } {
  const start = Number(url.searchParams.get('cursor') ?? 0);
  const end = start + size;
  const link = end < all.length ? { link: `<${url.pathname}?cursor=${end}>; rel="next"` } : {};
  return { items: all.slice(start, end), link };
}
