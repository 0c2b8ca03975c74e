import type { Environment } from '../../base/events.js';
import { hideCredentials, readHttpLogin } from '../../base/names/url.js';

/** Git runs this in a shell. The login reaches it in variables, and so stays text. */
const HELPER =
  '!f() { if [ "$1" = get ]; then printf "username=%s\\npassword=%s\\n" "$IMGBUILD_GIT_USER" "$IMGBUILD_GIT_PASSWORD"; fi; }; f';

/** Every user of a machine can read a command line, and git saves the URL of a partial fetch in the clone. */
export function moveLoginToEnvironment(
  args: readonly string[],
  env: Environment,
): { args: readonly string[]; env: Environment } {
  const url = args.includes('--') ? args[args.indexOf('--') + 1] : undefined;
  const login = url === undefined ? undefined : readHttpLogin(url);
  if (!login) return { args, env };
  const { origin, user, password } = login;
  const settings = [
    // With only a name in the URL, the user's own helpers are asked for the password first.
    password ? ['helper', ''] : ['username', user],
    ['helper', HELPER],
  ];
  const first = Number(env.GIT_CONFIG_COUNT ?? 0);
  const variables = settings.flatMap(([key = '', value = ''], index): [string, string][] => [
    [`GIT_CONFIG_KEY_${first + index}`, `credential.${origin}.${key}`],
    [`GIT_CONFIG_VALUE_${first + index}`, value],
  ]);
  return {
    args: args.map((arg) => (arg === url ? hideCredentials(arg) : arg)),
    env: {
      ...env,
      ...Object.fromEntries(variables),
      GIT_CONFIG_COUNT: String(first + settings.length),
      IMGBUILD_GIT_USER: user,
      IMGBUILD_GIT_PASSWORD: password,
    },
  };
}
