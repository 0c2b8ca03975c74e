import { usageError, type Location } from '../../base/errors.js';
import type { Environment } from '../../base/events.js';

/** A value that may hold `${VAR}`. It is expanded when it is needed, so that other commands work without the variable. */
export interface Setting {
  readonly text: string;
  readonly location: Location;
}

const VARIABLE = /\$\$|\$\{([A-Za-z_]\w*)(?::([-+])([^}]*))?\}|\$\{[^}]*\}?/g;

/** Expands `${VAR}`, `${VAR:-default}` and `${VAR:+text}`; `$$` is a dollar. A variable's value is never expanded again. */
export function expand({ text, location }: Setting, env: Environment): string {
  return text.replace(VARIABLE, (whole, name?: string, operator?: string, fallback?: string) => {
    if (whole === '$$') return '$';
    if (name === undefined || fallback?.includes('${')) {
      const hint = 'Write ${NAME}, ${NAME:-default} or ${NAME:+text}, and $$ for a dollar sign.';
      throw usageError('invalid-variable', `cannot read "${whole}"`, { hint, location });
    }
    const value = Object.hasOwn(env, name) ? env[name] : undefined;
    if (fallback !== undefined && operator === '+') return value ? fallback : '';
    if (fallback !== undefined) return value === undefined || value === '' ? fallback : value;
    if (value !== undefined) return value;
    const hint = `Set it, or give a default: \${${name}:-value}.`;
    throw usageError('unset-variable', `the environment variable ${name} is not set`, { hint, location });
  });
}

/** Whether the value takes anything from the environment, where secrets live. */
export function readsEnvironment(setting: Setting, env: Environment): boolean {
  return listVariables(setting).some((name) => Boolean(env[name]));
}

/** The variables whose values can become a part of the setting. */
export function listVariables({ text }: Setting): string[] {
  return [...text.matchAll(VARIABLE)].flatMap(([, name, operator]) => (name && operator !== '+' ? [name] : []));
}

/** What it expands to when every variable is empty. */
export function expandDefaults(setting: Setting): string {
  const names = [...setting.text.matchAll(VARIABLE)].flatMap(([, name]) => name ?? []);
  return expand(setting, Object.fromEntries(names.map((name) => [name, ''])));
}

/** The variable that holds a signing key named `env://NAME`. */
export function keyVariable(key: string): string | undefined {
  return /^env:\/\/(\w+)$/.exec(key.trim())?.[1];
}
