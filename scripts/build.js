// Compiles the CLI and the library into dist/, with their source maps and types. Other packages load from node_modules.
// --quick leaves out the types and keeps old files, so that running tests go on. --schemas writes docs/schemas anew.
import { execFileSync } from 'node:child_process';
import { chmodSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import path from 'node:path';
import process from 'node:process';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';

process.chdir(path.join(import.meta.dirname, '..'));
const options = { bundle: true, packages: 'external', platform: 'node', target: 'node20', format: 'esm' };

const isQuick = process.argv.includes('--quick');
if (!isQuick) rmSync('dist', { recursive: true, force: true });
await Promise.all([
  // A chunk is loaded when a command first needs it, and so are the packages that it imports.
  build({
    ...options,
    entryPoints: { index: 'src/index.ts', program: 'src/cli/program.ts' },
    outdir: 'dist',
    chunkNames: 'chunks/[name]-[hash]',
    splitting: true,
    sourcemap: true,
  }),
  // CommonJS, because Node takes longer to start its loader of ES modules than to print a version.
  build({
    ...options,
    entryPoints: ['src/cli/main.ts'],
    outfile: 'dist/cli.cjs',
    format: 'cjs',
    external: ['./program.js'],
    sourcemap: true,
  }),
]);
chmodSync('dist/cli.cjs', 0o755);
if (!isQuick) writeTypes();
if (process.argv.includes('--schemas')) await writeSchemas();

function writeTypes() {
  const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
  const flags = ['--noEmit', 'false', '--declaration', '--emitDeclarationOnly', '--noCheck', '--rootDir', 'src'];
  execFileSync(process.execPath, [tsc, ...flags, '--outDir', 'dist/types'], { stdio: 'inherit' });
}

async function writeSchemas() {
  const outfile = path.resolve('dist/json-schemas.js');
  await build({ ...options, entryPoints: ['src/config/project/json-schemas.ts'], outfile });
  const { jsonSchemas } = await import(pathToFileURL(outfile).href);
  mkdirSync('docs/schemas', { recursive: true });
  for (const [name, schema] of Object.entries(jsonSchemas())) {
    writeFileSync(path.join('docs/schemas', name), `${JSON.stringify(schema, null, 2)}\n`);
  }
  rmSync(outfile);
}
