import { readdirSync, readFileSync } from 'node:fs';
import { ROOT } from './cli.js';

export const PAGES = [
  'README.md',
  ...readdirSync(`${ROOT}docs`).flatMap((name) => (name.endsWith('.md') ? [`docs/${name}`] : [])),
];

export function readPage(page: string): string {
  return readFileSync(ROOT + page, 'utf8');
}

/** The page's code blocks of one language. */
export function blocksOf(page: string, language: string): string[] {
  return [...readPage(page).matchAll(new RegExp(`^\`\`\`${language}\n([^]*?)^\`\`\`$`, 'gm'))].map(([, code]) => code!);
}
