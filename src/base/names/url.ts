import { unescape } from 'node:querystring';

/** Takes the user and password out of every URL in the text. An SSH user is a name, not a secret, and stays. */
export function hideCredentials(text: string): string {
  return text.replace(/\b(https?:\/\/)[^\s/]*@/gi, '$1').replace(/\b([a-z+]{1,20}:\/\/[^\s/:@]*):[^\s/]*@/gi, '$1@');
}

export interface UrlLogin {
  readonly user: string;
  /** Empty if the user's name is itself the token. */
  readonly password: string;
}

/** In `docker-image://python:3.12@sha256:…`, the `@` follows a tag. The last group is the first folder of the path. */
const LOGIN =
  /\b([a-z+]{1,20}):\/\/([^\s/:?#"<>]*)(?::([^\s/"<>]*))?@(?!sha(?:256|512):)(?=(?:[^\s/]{1,260}\/([^\s/]{1,100})\/)?)/gi;

/**
 * The logins of the URLs in the text, decoded. With no password, these are only names: an SSH user, the user `git`, and
 * the repository's owner, as in the clone URL `https://acme@dev.azure.com/acme/…`.
 */
export function findLogins(text: string): UrlLogin[] {
  return [...text.matchAll(LOGIN)]
    .filter(
      ([, scheme = '', user, password, owner]) =>
        Boolean(password) || (/https?$/i.test(scheme) && user && user !== 'git' && user !== owner),
    )
    .map(([, , user = '', password = '']) => ({ user: unescape(user), password: unescape(password) }));
}

/** The login of the text, if all of it is one HTTP URL. */
export function readHttpLogin(
  url: string,
): (UrlLogin & { readonly origin: string; readonly host: string }) | undefined {
  const [, origin, host] = /^(https?:\/\/([^\s/]+))\S*$/i.exec(hideCredentials(url)) ?? [];
  const [login] = findLogins(url);
  return origin && host && login ? { ...login, origin, host } : undefined;
}

/** What follows "Basic" in an Authorization header. */
export function encodeLogin({ user, password }: UrlLogin): string {
  return Buffer.from(`${user}:${password}`).toString('base64');
}

/** The parts of the text's logins that must stay secret. A long user name is a token. */
export function listUrlSecrets(text: string): string[] {
  return findLogins(text)
    .flatMap((login) => [login.password, login.user.length >= 16 ? login.user : '', encodeLogin(login)])
    .filter(Boolean);
}

/** The web page of a git remote on a forge, if it looks like one. */
export function toWebUrl(remote: string): string | undefined {
  const url = hideCredentials(remote.trim()).replace(/(\.git)?\/*$/, '');
  if (/^https?:\/\//i.test(url)) return url;
  const [, host, repository] =
    /^ssh:\/\/(?:[^@/]+@)?([^:/]+)(?::\d+)?\/(.+)$/.exec(url) ?? /^[^@/:]+@([^:/]+):(.+)$/.exec(url) ?? [];
  return host && repository ? `https://${host}/${repository}` : undefined;
}

/** The forge's page of the commits between two. */
export function compareUrl(remote: string, from: string, to: string): string | undefined {
  const page = toWebUrl(remote);
  return page && `${page}${/^https?:\/\/gitlab\./.test(page) ? '/-' : ''}/compare/${from}...${to}`;
}
