// Bundles the CLI and the library into dist/, with their types and the licences of the bundled packages.
// --quick leaves out the types and keeps old files, so that running tests go on. --schemas writes docs/schemas anew.
import { execFileSync } from 'node:child_process';
import { chmodSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import path from 'node:path';
import process from 'node:process';
import { pathToFileURL } from 'node:url';
import { build } from 'esbuild';

process.chdir(path.join(import.meta.dirname, '..'));
const readPackage = (folder) => JSON.parse(readFileSync(path.join(folder, 'package.json'), 'utf8'));
const options = {
  bundle: true,
  platform: 'node',
  format: 'esm',
  target: 'node20',
  external: Object.keys(readPackage('.').dependencies),
  // Bundled CommonJS packages require Node's own modules.
  banner: { js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);" },
};

const isQuick = process.argv.includes('--quick');
if (!isQuick) rmSync('dist', { recursive: true, force: true });
const { metafile } = await build({
  ...options,
  entryPoints: { cli: 'src/cli/main.ts', index: 'src/index.ts' },
  outdir: 'dist',
  chunkNames: 'chunks/[name]-[hash]',
  splitting: true,
  minifyWhitespace: true,
  minifySyntax: true,
  metafile: true,
});
chmodSync('dist/cli.js', 0o755);
writeFileSync('dist/THIRD-PARTY-LICENSES.txt', licencesOf(Object.keys(metafile.inputs)));
if (!isQuick) writeTypes();
if (process.argv.includes('--schemas')) await writeSchemas();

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
  await build({ ...options, entryPoints: ['src/model/project/json-schemas.ts'], outfile });
  const { jsonSchemas } = await import(pathToFileURL(outfile).href);
  mkdirSync('docs/schemas', { recursive: true });
  for (const [name, schema] of Object.entries(jsonSchemas())) {
    writeFileSync(path.join('docs/schemas', name), `${JSON.stringify(schema, null, 2)}\n`);
  }
  rmSync(outfile);
}
