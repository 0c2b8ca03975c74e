import type { BuildRequest } from '../adapters/docker/build-request.js';
import { groupBy, unique } from '../base/collections.js';
import { warningAbout, type MessageEvent } from '../base/events.js';
import { encodeLogin, hideCredentials, readHttpLogin } from '../base/names/url.js';
import type { Flavor } from '../config/project/project.js';
import type { Pin } from '../config/sources/pins.js';

/** BuildKit takes any other HTTP URL for an archive, and has no secret for those. */
const GIT_OVER_HTTP = /^https?:\/\/[^#?]*\.git([#?].*)?$/i;

/** The value of a named context, as BuildKit gets it. */
export function withoutGitLogin(context: string): string {
  return GIT_OVER_HTTP.test(context) ? hideCredentials(context) : context;
}

export function listGitUrls({ contexts }: Flavor, pins: readonly Pick<Pin, 'url'>[]): string[] {
  return [...pins.flatMap(({ url }) => url ?? []), ...Object.values(contexts).filter((url) => GIT_OVER_HTTP.test(url))];
}

/**
 * The logins in the URLs of sources and contexts, as build secrets. BuildKit's own fetches read `GIT_AUTH_HEADER.<host>`.
 * `GIT_AUTH_CONFIG` is a git config file, for a step that runs git itself.
 */
export function toGitSecrets(
  flavor: Flavor,
  pins: readonly Pick<Pin, 'url'>[],
  warn: (warning: MessageEvent) => void,
): Pick<BuildRequest, 'secrets' | 'env'> {
  const logins = listGitUrls(flavor, pins).flatMap((url) => {
    const login = readHttpLogin(url);
    return login
      ? [{ ...login, url: hideCredentials(url).replace(/[#?].*/s, ''), header: `Basic ${encodeLogin(login)}` }]
      : [];
  });
  if (logins.length === 0) return { secrets: {} };
  // The empty value drops the header of a shorter URL that also matches.
  const section = (url: string, header: string): string =>
    `[http ${JSON.stringify(url)}]\nextraHeader =\nextraHeader = Authorization: ${header}\n`;
  const values = new Map<string, string>();
  const sections: string[] = [];
  for (const [host, onHost] of groupBy(logins, (login) => login.host)) {
    const [first] = onHost;
    values.set(`GIT_AUTH_HEADER.${host}`, first.header);
    // The host's section is for submodules.
    sections.push(section(first.origin, first.header), ...onHost.map(({ url, header }) => section(url, header)));
    const topic = `has several logins for ${host}, but ADD and contexts can use only one: that of ${first.url}`;
    if (unique(onHost.map(({ header }) => header)).length > 1)
      warn(warningAbout(flavor.name, topic, `${flavor.name} ${topic}`));
  }
  values.set('GIT_AUTH_CONFIG', sections.join(''));
  const entries = [...values].map(([id, value], index) => ({ id, value, env: `IMGBUILD_SECRET_${index}` }));
  return {
    secrets: Object.fromEntries(entries.map(({ id, env }) => [id, { env }])),
    env: Object.fromEntries(entries.map(({ env, value }) => [env, value])),
  };
}
