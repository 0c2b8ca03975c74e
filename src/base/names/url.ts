/** Takes the user and password out of every URL in the text. An SSH user is a name, not a secret, and stays. */
export function hideCredentials(text: string): string {
  return text.replace(/\b(https?:\/\/)[^\s/]*@/gi, '$1').replace(/\b([a-z+]{1,20}:\/\/[^\s/:@]*):[^\s/]*@/gi, '$1@');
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
