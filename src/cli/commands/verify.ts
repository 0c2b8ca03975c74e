import { verify, type VerifyOptions } from '../../index.js';
import {
  archOption,
  examples,
  list,
  lockOption,
  mockOption,
  repeated,
  wholeNumber,
  type Register,
} from '../command.js';
import { verifyReply } from '../verify-reply.js';

export const verifyCommand: Register = (program, perform) => {
  program
    .command('verify')
    .description("run a flavor's suites on the recorded builds, and store the verdicts")
    .argument('<flavor>')
    .option('--image <ref>', 'test this instead: a reference, or a tag or digest in the final repository')
    .option('--suite <names...>', 'only these suites, whatever their "when" says', list)
    .addOption(archOption('only these architectures'))
    .option('--cell <KEY=value...>', 'only the matrix cells that have these values', repeated)
    .option('--shard <n>', 'only this shard, from 1: 2 or 2/4')
    .option('--results <globs...>', 'run nothing, and judge results that were made elsewhere', repeated)
    .option('--force', 'run although a pass stands')
    .option('-j, --jobs <n>', 'cells at once (default: 1)', wholeNumber)
    .option('--event <name>', "the event for when.events (default: GitHub Actions', else local)")
    .option('--changed-since <commit>', 'the base for when.paths')
    .option('--records <dir>', 'where the records are (default: .imgbuild/records)')
    .addOption(mockOption())
    .addOption(lockOption())
    .addHelpText(
      'after',
      examples(
        'verify jax',
        'verify jax --image jax-2026-01-02 --suite unit --shard 2/4',
        "verify t5x --suite multinode --arch amd64 --results 'out/**'",
      ),
    )
    .action((flavor: string, flags: VerifyOptions & { suite?: string[] }) =>
      perform(async (common) => verifyReply(await verify({ ...common, ...flags, flavor, suites: flags.suite }))),
    );
};
