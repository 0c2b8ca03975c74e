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

// The CLI is CommonJS, which Node loads faster than ES modules.
const commonJs = {
  ...options,
  format: 'cjs',
  sourcemap: true,
  define: { 'import.meta.dirname': '__dirname' },
  logOverride: { 'empty-import-meta': 'error' },
};
// p-limit is an ES module only, and esbuild would take all that `require` returns for its default export.
const requireDefault = {
  name: 'require-default',
  setup(plugin) {
    plugin.onResolve({ filter: /^p-limit$/ }, ({ path, kind }) =>
      kind === 'import-statement' ? { path, namespace: 'default-of' } : { path, external: true },
    );
    plugin.onLoad({ filter: /./, namespace: 'default-of' }, ({ path }) => ({
      contents: `export default require('${path}').default;`,
    }));
  },
};
const separateProgram = {
  name: 'separate-program',
  setup(plugin) {
    plugin.onResolve({ filter: /^\.\/program\.js$/ }, () => ({ path: './program.cjs', external: true }));
  },
};

const isQuick = process.argv.includes('--quick');
if (!isQuick) rmSync('dist', { recursive: true, force: true });
// In both forms, a step's code runs when it is first needed, and the packages that it imports are loaded then.
await Promise.all([
  build({
    ...options,
    entryPoints: ['src/index.ts'],
    outdir: 'dist',
    chunkNames: 'chunks/[name]-[hash]',
    splitting: true,
    sourcemap: true,
  }),
  build({ ...commonJs, entryPoints: ['src/cli/program.ts'], outfile: 'dist/program.cjs', plugins: [requireDefault] }),
  // A file of its own, so that printing the version reads nothing else.
  build({
    ...commonJs,
    entryPoints: ['src/cli/main.ts'],
    outfile: 'dist/cli.cjs',
    supported: { 'dynamic-import': false },
    plugins: [separateProgram],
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
