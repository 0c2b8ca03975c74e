// A private copy of the bundled JAX family, and the built CLI run on it. Paths are from the repository's root.
import { cpSync } from 'node:fs';
import path from 'node:path';
import { capture } from './programs.js';

/** Runs a command, and gives what it printed. Throws if it fails. */
export type Imgbuild = (...args: string[]) => Promise<string>;

export function copyFamily(project: string): void {
  for (const part of ['imgbuild.yaml', 'manifest.yaml', 'flavors', 'dockerfiles']) {
    cpSync(part, path.join(project, part), { recursive: true });
  }
}

/** The user's own settings must not send these images to a real registry, or make this a pull request's mock run. */
const USER_SETTINGS = /^(JAX_|BAZEL_|GITHUB_ACTIONS$|GITHUB_EVENT_NAME$)/;

export function imgbuildIn(
  project: string,
  settings: NodeJS.ProcessEnv,
  onProgress?: (text: string) => void,
): Imgbuild {
  const unset = Object.keys(process.env).filter((name) => USER_SETTINGS.test(name));
  const env = { ...Object.fromEntries(unset.map((name) => [name, undefined])), BUILD_NETWORK: 'host', ...settings };
  return (...args) => {
    console.log(`$ imgbuild ${args.join(' ')}`);
    return capture(process.execPath, ['dist/cli.cjs', '-C', project, ...args], env, onProgress);
  };
}
