import { appendFile, mkdir } from 'node:fs/promises';
import path from 'node:path';
import type { Files } from './stand-in.js';

/** Adds each text to the end of its file, which is made if need be. */
export async function appendFiles(folder: string, files: Files): Promise<void> {
  for (const [name, text] of Object.entries(files)) {
    const file = path.join(folder, name);
    await mkdir(path.dirname(file), { recursive: true });
    await appendFile(file, text, { mode: text.startsWith('#!') ? 0o755 : 0o644 });
  }
}
