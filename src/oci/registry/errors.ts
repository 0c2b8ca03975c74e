import type { ErrorCode } from '../../base/error-codes.js';
import { ImgbuildError } from '../../base/errors.js';
import { count } from '../../base/text.js';
import { isObject, parseObject } from '../parse-manifest.js';
import { accessHint, isPublicEcr, type LoginNote } from './access-hints.js';
import type { ConnectionFault, HttpResponse } from './http.js';

/** What a request is for: `cannot <action> <repository>`. */
export interface Purpose {
  readonly host: string;
  /** With its host. */
  readonly repository: string;
  readonly action: string;
  readonly kind: 'read' | 'write' | 'manifest-write' | 'delete';
}

/** A response, with what the login knows about a refusal. */
export interface LoginResponse extends HttpResponse {
  readonly login?: LoginNote;
  /** The other host that answered in place of the registry. */
  readonly redirectedTo?: string;
}

interface RegistryErrorDetails {
  readonly hint: string;
  readonly status?: number;
  readonly registryCodes?: readonly string[];
}

export class RegistryError extends ImgbuildError {
  readonly purpose: Purpose;
  readonly repository: string;
  /** Undefined when no answer came. */
  readonly status?: number;
  /** The registry's own, such as `DENIED`. */
  readonly registryCodes: readonly string[];

  constructor(
    code: ErrorCode,
    purpose: Purpose,
    reason: string,
    { hint, status, registryCodes = [] }: RegistryErrorDetails,
  ) {
    super('failed', code, `cannot ${purpose.action} ${purpose.repository}: ${reason}`, { hint });
    this.purpose = purpose;
    this.repository = purpose.repository;
    this.status = status;
    this.registryCodes = registryCodes;
  }
}

/** A server's text, made safe for a log: one line, with no query strings, tokens or terminal escapes. */
export function printable(text: string): string {
  return text
    .slice(0, 2000)
    .replace(/\?[^\s"'?=]*=[^\s"']*/g, '')
    .replace(/\b(Bearer|Basic) [\w+/=.~-]{16,}/g, '$1 ***')
    .replace(/[\p{Cc}\s]+/gu, ' ')
    .trim()
    .slice(0, 300)
    .replace(/\.$/, '');
}

export function parseErrorBody({ body }: HttpResponse): { codes: string[]; text: string } {
  const document = parseObject(body);
  const errors = Array.isArray(document?.errors) ? document.errors.filter(isObject) : [];
  const strings = (values: unknown[]): string[] => [...new Set(values.filter((value) => typeof value === 'string'))];
  const messages = document
    ? strings([...errors.flatMap(({ message, detail }) => [message, detail]), document.message, document.details])
    : [];
  // Pages of HTML or XML say little, and storage services repeat the signed request in theirs.
  const plain = document || /^\s*</.test(body.toString()) ? '' : body.toString();
  const codes = strings(errors.map(({ code }) => code)).slice(0, 5);
  return { codes: codes.map(printable), text: printable(messages.join('; ') || plain) };
}

export function isRateLimit(response: HttpResponse): boolean {
  if (response.status !== 403) return response.status === 429;
  // GHCR reports its secondary limit as a 403.
  return 'retry-after' in response.headers || /rate limit|too ?many ?requests/i.test(response.body.toString());
}

/** ECR reports an expired login with 403, and its public registry with 400. */
export function isExpiredLogin({ status, body }: HttpResponse): boolean {
  return [400, 403].includes(status) && /token.{0,20}expired/i.test(body.toString());
}

export function isServerFault({ status }: HttpResponse): boolean {
  return status === 408 || status === 499 || (status >= 500 && status !== 501 && status !== 505);
}

export function responseError(purpose: Purpose, response: LoginResponse): RegistryError {
  const { codes, text } = parseErrorBody(response);
  const [code, hint] = classify(purpose, response, codes);
  const reason = `the registry answered ${[response.status, ...codes].join(' ')}${text ? ` (${text})` : ''}`;
  return new RegistryError(code, purpose, reason, { hint, status: response.status, registryCodes: codes });
}

function classify(
  { host, kind }: Purpose,
  response: LoginResponse,
  codes: readonly string[],
): [code: ErrorCode, hint: string] {
  const { status, login, redirectedTo } = response;
  const said = response.body.toString();
  const writesManifest = kind === 'manifest-write';
  if (isRateLimit(response))
    return [
      'rate-limited',
      'Try again later. It may help to log in, or to set a lower "connections" for this registry under "hosts".',
    ];
  if (isServerFault(response)) return ['registry-unavailable', 'Try again later. Finished work is not repeated.'];
  // In the words of Quay, ECR and Harbor.
  if (writesManifest && /TAG_IMMUTABLE|cannot be overwritten|as immutable/i.test(said)) {
    return [
      'tag-immutable',
      'Use another tag, or change the settings of the registry so that this tag can be overwritten.',
    ];
  }
  if (status === 407) return ['registry-unreachable', 'Check the user and password in HTTP_PROXY.'];
  if (status === 401 || status === 403 || isExpiredLogin(response)) {
    if (redirectedTo) {
      return [
        'unauthorized',
        `The refusal came from ${redirectedTo}, where the registry sent the request, and which never gets the login. Check that your network lets it through, and the registry's storage settings.`,
      ];
    }
    const isRejected = login?.isRejected === true || isExpiredLogin(response);
    return ['unauthorized', accessHint({ ...login, host, said, isRejected, isWrite: kind !== 'read' })];
  }
  if (kind !== 'read' && (codes.includes('NAME_UNKNOWN') || (status === 404 && !codes.join().includes('BLOB')))) {
    return [
      'repository-missing',
      isPublicEcr(host)
        ? `Check the name, and run "aws ecr-public create-repository". imgbuild cannot create repositories on ${host}.`
        : 'Check the name, and create the repository. This registry does not create it when you push.',
    ];
  }
  if (writesManifest && status === 412) return ['tag-moved', 'Run the command again.'];
  if (writesManifest) {
    return [
      'manifest-rejected',
      'Check that the registry accepts this media type, and that it has all the layers and images in the manifest.',
    ];
  }
  return ['registry-refused', `Check that ${host} is a container registry. Its log may show the cause.`];
}

export function connectionError(purpose: Purpose, fault: ConnectionFault): RegistryError {
  const make = (code: ErrorCode, hint: string, reason = printable(fault.message)): RegistryError =>
    new RegistryError(code, purpose, reason, { hint });
  const entry = `under "hosts" for ${purpose.host}`;
  if (fault.isNotTls) return make('tls-failed', `Set "plainHttp: true" ${entry}.`, 'the host does not use TLS');
  if (fault.isTls)
    return make(
      'tls-failed',
      `If the registry uses a private certificate authority, set "caFile" ${entry}, or put the certificate in Docker's certs.d folder.`,
    );
  if (fault.code === 'CONNECT_REFUSED')
    return make(
      'registry-unreachable',
      'Check the user and password in HTTPS_PROXY, and that the proxy allows this host. If the host needs no proxy, add it to NO_PROXY.',
    );
  if (fault.isUnreachable) return make('registry-unreachable', 'Check the host name, the network and HTTPS_PROXY.');
  return make('connection-lost', 'Check the network and try again. Finished work is not repeated.');
}

export function discardedUploadError(purpose: Purpose, times: number): RegistryError {
  const reason = `the connection broke and the registry discarded what it had received, ${count(times, 'time')}`;
  return new RegistryError('connection-lost', purpose, reason, {
    hint: 'This registry cannot resume a broken upload. Use a steadier connection or smaller layers, or put a proxy that passes on only whole requests, such as nginx, in front of the registry.',
  });
}

export function protocolError(purpose: Purpose, reason: string): RegistryError {
  return new RegistryError('registry-protocol', purpose, reason, {
    hint: `Check that ${purpose.host} is a container registry. If there is a proxy in front of it, check that too.`,
  });
}
