import { Command, CommanderError } from 'commander';
import { usageError } from '../base/errors.js';
import { withListsClosed } from './arguments.js';
import { COMMANDS } from './commands/index.js';
import { Invocation, type GlobalFlags } from './invocation.js';

const EPILOGUE = `
Start with "imgbuild init", then "imgbuild flavor --all" and "imgbuild publish".
"imgbuild <command> --help" shows examples.

Exit codes: 0 success, 1 some work failed, 2 wrong usage or configuration, 3 a safety check refused.`;

export async function runCli(args: readonly string[], version: string): Promise<number> {
  // A reader such as `head` may leave early, and that must not cut a publish short. `writeOutput` reports other faults.
  for (const stream of [process.stdout, process.stderr]) stream.on('error', () => undefined);
  let helpText = '';
  const program = new Command('imgbuild')
    .description('Build, test and ship a family of container images.')
    .version(version)
    .option('-C <dir>', 'work in this folder')
    .option('--json', 'print the result as one JSON document')
    .option('--verbose', 'show the full output of builds and tests')
    .configureHelp({ showGlobalOptions: true })
    .configureOutput({ outputError: () => undefined, writeOut: (text) => (helpText += text) })
    .addHelpText('after', EPILOGUE)
    .exitOverride();
  let exitCode = 0;
  for (const register of COMMANDS) {
    register(program, async (work) => {
      exitCode = await new Invocation(program.opts<GlobalFlags>()).perform(work);
    });
  }
  try {
    await program.parseAsync(withListsClosed(args, program), { from: 'user' });
    return exitCode;
  } catch (error) {
    if (!(error instanceof CommanderError)) throw error;
    if (error.exitCode === 0)
      return new Invocation({}).perform(() => Promise.resolve({ json: null, text: helpText.replace(/\n$/, '') }));
    const [message = '', suggestion] =
      error.code === 'commander.help' ? ['no command is given'] : error.message.replace(/^error: /, '').split('\n');
    const mistake = usageError('invalid-option', message.replace(/\.$/, ''), {
      hint: suggestion?.slice(1, -1) ?? 'See --help.',
    });
    return new Invocation({ json: args.includes('--json') }).perform(() => Promise.reject(mistake));
  }
}
