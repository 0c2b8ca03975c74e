import path from 'node:path';
import dockerignore from '@balena/dockerignore';
import { readText } from '../../base/files/read.js';

const MAX_BYTES = 1_000_000;

export interface IgnoreRules {
  readonly text: string;
  /** Takes a path within the context. */
  readonly ignores: (file: string) => boolean;
  /** Whether a `!` line could bring back something inside this ignored folder. */
  readonly mayRestore: (folder: string) => boolean;
}

/** `<Dockerfile>.dockerignore` replaces the context's own, unless it is empty. Named contexts have only their own. */
export async function readIgnoreText(context: string, dockerfile?: string): Promise<string> {
  const beside = dockerfile && (await readText(`${dockerfile}.dockerignore`, { maxBytes: MAX_BYTES }));
  if (beside) return beside;
  return (await readText(path.join(context, '.dockerignore'), { maxBytes: MAX_BYTES })) ?? '';
}

export function parseIgnoreRules(text: string): IgnoreRules {
  const lines = text.split(/\r?\n/).filter((line) => line.trim() !== '' && !line.startsWith('#'));
  if (lines.length === 0) return { text, ignores: () => false, mayRestore: () => false };
  const matcher = dockerignore.default({ ignorecase: false }).add(lines);
  const restored = lines
    .filter((line) => line.trim().startsWith('!'))
    .map((line) => path.posix.normalize(`/${line.trim().slice(1).trim()}`).slice(1))
    .map((pattern) => pattern.replace(/[*?[\\].*/s, ''));
  return {
    text,
    ignores: (file) => matcher.ignores(file),
    mayRestore: (folder) => restored.some((start) => start.startsWith(`${folder}/`) || `${folder}/`.startsWith(start)),
  };
}
