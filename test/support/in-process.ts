import { Command } from 'commander';
import { withListsClosed } from '../../src/cli/arguments.js';
import type { CommandReply } from '../../src/cli/command.js';
import { COMMANDS } from '../../src/cli/commands/index.js';
import { testEnv, type RunOptions } from './cli.js';

type Place = { path: string; env: RunOptions['env'] };

/**
 * Runs a command in this process, which saves the start of Node.js and of every package. It gives what `--json` would
 * print, and fails unless the command succeeds. A test of output, exit codes or signals needs the real CLI.
 */
export async function call(folder: Place, args: string | string[]): Promise<any> {
  const { outcome = 'done', json, text } = await replyTo(folder, args);
  if (outcome === 'done') return JSON.parse(JSON.stringify(json));
  throw new Error(`imgbuild ${[args].flat().join(' ')} ended as ${outcome}:\n${text}\n${JSON.stringify(json)}`);
}

/** Like `call`, but it gives the whole reply, whatever its outcome. */
export async function replyTo({ path, env }: Place, args: string | string[]): Promise<CommandReply> {
  const program = new Command('imgbuild').exitOverride();
  let reply!: CommandReply;
  for (const register of COMMANDS)
    register(program, async (work) => void (reply = await work({ cwd: path, env: testEnv(env) })));
  const words = typeof args === 'string' ? args.split(' ') : args;
  await program.parseAsync(withListsClosed(words, program), { from: 'user' });
  return reply;
}
