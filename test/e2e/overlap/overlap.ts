import { cpSync } from 'node:fs';
import { onTestFinished } from 'vitest';
import * as imgbuild from '../../../src/index.js';
import { testEnv } from '../../support/cli.js';
import { Folder } from '../../support/project.js';
import type { Proxy } from '../../support/proxy.js';
import { matches, type Match } from '../../support/proxy/request.js';

export type Command<T> = (onEvent?: imgbuild.CommonOptions['onEvent']) => Promise<T>;

/** A copy of the project as it is now, with its records. */
export function copyCheckout(folder: Folder): Folder {
  const copy = new Folder();
  onTestFinished(() => copy.remove());
  cpSync(folder.path, copy.path, { recursive: true });
  copy.env = folder.env;
  return copy;
}

export function inCheckout<Options, Result>(
  folder: Folder,
  step: imgbuild.Step<Options, Result>,
  options: Options & imgbuild.CommonOptions,
): Command<Result> {
  return (onEvent) => step({ ...options, cwd: folder.path, env: testEnv(folder.env), onEvent });
}

/**
 * Holds the first command's request before the registry sees it, until the second has ended or says that it waits.
 * `wasHeld` is false if no request matched, and then they ran one after the other.
 */
export async function overlap<A, B>(proxy: Proxy, held: Match, first: Command<A>, second: Command<B>) {
  let other: Promise<B> | undefined;
  let waited = false;
  proxy.configure({
    before: (request) => {
      if (other || !matches(request, held)) return undefined;
      return new Promise<void>((resume) => {
        other = second((event) => {
          if (event.type !== 'notice' || !event.message.startsWith('waiting for')) return;
          waited = true;
          resume();
        });
        other.then(() => resume(), resume);
      });
    },
  });
  const [ended] = await Promise.allSettled([first()]);
  proxy.configure({ before: undefined });
  const wasHeld = other !== undefined;
  const secondResult = await (other ?? second());
  if (ended.status === 'rejected') throw ended.reason;
  return { first: ended.value, second: secondResult, wasHeld, waited };
}
