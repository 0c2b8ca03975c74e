import { readdir, readFile } from 'node:fs/promises';
import path from 'node:path';
import { buffer } from 'node:stream/consumers';
import { packageRoot } from '../base/package.js';

/** The rest of package.json describes the library and its development, which a job does not need. */
const KEPT_FIELDS = ['name', 'version', 'license', 'type', 'engines', 'bin', 'dependencies'];

/** This version's CLI as an npm package, not yet compressed. An install of it packs to the same bytes. */
export async function packOwnPackage(): Promise<Buffer> {
  const root = packageRoot();
  const manifest = JSON.parse(await readFile(path.join(root, 'package.json'), 'utf8')) as Record<string, unknown>;
  const kept = Object.fromEntries(KEPT_FIELDS.map((field) => [field, manifest[field]]));
  const programs = (await readdir(path.join(root, 'dist'))).filter((name) => name.endsWith('.cjs')).sort();
  const pack = (await import('tar-stream')).default.pack();
  const add = (name: string, content: string | Buffer): void =>
    void pack.entry({ name: `package/${name}`, mtime: new Date(0), mode: 0o644 }, content);
  add('package.json', `${JSON.stringify(kept, null, 2)}\n`);
  for (const name of ['LICENSE', ...programs.map((program) => `dist/${program}`)])
    add(name, await readFile(path.join(root, name)));
  pack.finalize();
  return buffer(pack);
}
