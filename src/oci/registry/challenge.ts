export interface Challenge {
  readonly scheme: 'basic' | 'bearer';
  readonly realm?: string;
  readonly service?: string;
  readonly scope?: string;
}

const PART = /([\w!#$%&'*+.^`|~-]+)(?:\s*=\s*(?:"((?:[^"\\]|\\.)*)"|([^\s,]*)))?/g;

/** Reads `WWW-Authenticate` (RFC 9110, section 11.6.1). Of several challenges, the first bearer is preferred. */
export function parseChallenge(header: string | undefined): Challenge | undefined {
  const schemes = new Map<string, Map<string, string>>();
  let parameters = new Map<string, string>();
  for (const [, name = '', quoted, bare] of header?.matchAll(PART) ?? []) {
    const value = quoted?.replace(/\\(.)/g, '$1') ?? bare;
    const key = name.toLowerCase();
    if (value !== undefined) parameters.set(key, value);
    else {
      parameters = new Map<string, string>();
      if (!schemes.get(key)?.has('realm')) schemes.set(key, parameters);
    }
  }
  const bearer = schemes.get('bearer');
  if (!bearer) return schemes.has('basic') ? { scheme: 'basic' } : undefined;
  return { scheme: 'bearer', realm: bearer.get('realm'), service: bearer.get('service'), scope: bearer.get('scope') };
}
