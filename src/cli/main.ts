#!/usr/bin/env node
import manifest from '../../package.json' with { type: 'json' };

// Scripts call this to see whether imgbuild is there, so it loads nothing else.
if (process.argv.length === 3 && (process.argv[2] === '--version' || process.argv[2] === '-V')) {
  // Both process.stdout and an import of node:fs would load Node's streams.
  process.getBuiltinModule('node:fs').writeSync(1, `${manifest.version}\n`);
} else {
  const { runCli } = await import('./program.js');
  process.exitCode = await runCli(process.argv.slice(2), manifest.version);
}
