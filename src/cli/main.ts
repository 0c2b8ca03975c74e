#!/usr/bin/env node
import manifest from '../../package.json' with { type: 'json' };

/** Scripts call this to see whether imgbuild is there, so it loads nothing else. */
function printVersion(): boolean {
  try {
    // process.stdout would load Node's streams.
    process.getBuiltinModule('node:fs').writeFileSync(1, `${manifest.version}\n`);
    return true;
  } catch {
    // The whole program meets the same fault, and explains it.
    return false;
  }
}

const wantsVersion = process.argv.length === 3 && (process.argv[2] === '--version' || process.argv[2] === '-V');
if (!(wantsVersion && printVersion())) {
  // Node also exits when work is left waiting for nothing, and that must not look like success.
  process.exitCode = 1;
  // Node 20 has no compile cache.
  (process.getBuiltinModule('node:module') as { enableCompileCache?: () => unknown }).enableCompileCache?.();
  void import('./program.js').then(async ({ runCli }) => {
    process.exitCode = await runCli(process.argv.slice(2), manifest.version);
  });
}
