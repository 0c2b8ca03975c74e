// Bundles the CLI and the library into dist/, with their types and the licences of the bundled packages.
// --quick leaves out the types and keeps old files, so that running tests go on. --schemas writes docs/schemas anew.
import { execFileSync } from 'node:child_process';
import { chmodSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import path from 'node:path';
import process from 'node:process';
import { pathToFileURL } from 'node:url';
import { setFlagsFromString } from 'node:v8';
import { Script } from 'node:vm';
import { build } from 'esbuild';

process.chdir(path.join(import.meta.dirname, '..'));
const readPackage = (folder) => JSON.parse(readFileSync(path.join(folder, 'package.json'), 'utf8'));
const options = {
  bundle: true,
  platform: 'node',
  target: 'node20',
  external: Object.keys(readPackage('.').dependencies),
  minifyWhitespace: true,
  minifySyntax: true,
  metafile: true,
};
const esm = {
  ...options,
  format: 'esm',
  // Bundled CommonJS packages require Node's own modules.
  banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
};
// The CLI is CommonJS because Node takes longer to start its loader of ES modules than to print a version.
const commonJs = {
  ...options,
  format: 'cjs',
  // Bundled packages only hand the URL to createRequire, which takes a path as well.
  define: { 'import.meta.dirname': '__dirname', 'import.meta.url': '__filename' },
  logOverride: { 'empty-import-meta': 'error' },
  supported: { 'dynamic-import': false },
};

const isQuick = process.argv.includes('--quick');
if (!isQuick) rmSync('dist', { recursive: true, force: true });
const results = await Promise.all([
  build({ ...esm, entryPoints: ['src/index.ts'], outdir: 'dist', chunkNames: 'chunks/[name]-[hash]', splitting: true }),
  build({ ...commonJs, entryPoints: ['src/cli/main.ts'], outfile: 'dist/cli.cjs' }),
  // One function, which src/cli/load-program.ts calls.
  build({
    ...commonJs,
    entryPoints: ['src/cli/program.ts'],
    outfile: 'dist/program.js',
    banner: { js: '(function (module, require, __filename, __dirname) {' },
    footer: { js: '})' },
  }),
]);
chmodSync('dist/cli.cjs', 0o755);
writeBytecode();
writeFileSync(
  'dist/THIRD-PARTY-LICENSES.txt',
  licencesOf(results.flatMap(({ metafile }) => Object.keys(metafile.inputs))),
);
if (!isQuick) writeTypes();
if (process.argv.includes('--schemas')) await writeSchemas();

function writeBytecode() {
  // V8 would take an earlier build's bytecode for any source of the same length.
  for (const name of readdirSync('dist')) if (name.endsWith('.bytecode')) rmSync(path.join('dist', name));
  // Functions are otherwise compiled at their first call. The flag is part of what V8 checks, so it is set back.
  setFlagsFromString('--no-lazy');
  const script = new Script(readFileSync('dist/program.js', 'utf8'), { filename: 'program.js' });
  setFlagsFromString('--lazy');
  const name = `program-${process.version}-${process.platform}-${process.arch}.bytecode`;
  writeFileSync(path.join('dist', name), script.createCachedData());
}

function licencesOf(inputs) {
  const folders = new Set(inputs.flatMap((input) => /^.*node_modules\/(@[^/]+\/)?[^/]+/.exec(input)?.[0] ?? []));
  const notices = [...folders].sort().map((folder) => {
    const { name, version, license } = readPackage(folder);
    const file = readdirSync(folder).find((entry) => /^licen[cs]e/i.test(entry));
    return `${name} ${version} (${license})\n\n${file ? readFileSync(path.join(folder, file), 'utf8') : ''}`;
  });
  return notices.join(`\n${'-'.repeat(80)}\n`);
}

function writeTypes() {
  const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
  const flags = ['--noEmit', 'false', '--declaration', '--emitDeclarationOnly', '--noCheck', '--rootDir', 'src'];
  execFileSync(process.execPath, [tsc, ...flags, '--outDir', 'dist/types'], { stdio: 'inherit' });
}

async function writeSchemas() {
  const outfile = path.resolve('dist/json-schemas.js');
  await build({ ...esm, entryPoints: ['src/config/project/json-schemas.ts'], outfile });
  const { jsonSchemas } = await import(pathToFileURL(outfile).href);
  mkdirSync('docs/schemas', { recursive: true });
  for (const [name, schema] of Object.entries(jsonSchemas())) {
    writeFileSync(path.join('docs/schemas', name), `${JSON.stringify(schema, null, 2)}\n`);
  }
  rmSync(outfile);
}
