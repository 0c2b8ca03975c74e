import { verify, verifySeveral, type VerifySeveralOptions } from '../../index.js';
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
import { replyForFlavors, withFlavorsOrAll } from '../several.js';

export const verifyCommand: Register = (program, perform) => {
  withFlavorsOrAll(program.command('verify'))
    .description("run flavors' test suites on the images that were last built, and store the results")
    .option('--image <ref>', 'test this image instead: a full reference, or a tag or digest in the final repository')
    .option('--suite <names...>', 'run only these suites, and ignore their "when" conditions', list)
    .addOption(archOption('use only these architectures'))
    .option('--cell <KEY=value...>', 'run only the matrix cells that have these values', repeated)
    .option('--shard <n>', 'run only this shard, such as 2 or 2/4; the first is 1')
    .option('--results <globs...>', 'run no tests, and read these result files from another system instead', repeated)
    .option('--force', 'run the suites even if they have already passed on this image')
    .option('-j, --jobs <n>', 'how many cells each executor runs at once (default: 1, or 256 on Slurm)', wholeNumber)
    .option('--event <name>', 'the event to compare with when.events (default: the GitHub Actions event, or "local")')
    .option('--changed-since <commit>', 'compare when.paths with the files that changed since this commit')
    .option('--records <dir>', 'read the build records from this folder (default: .imgbuild/records)')
    .addOption(mockOption())
    .addOption(lockOption())
    .addHelpText(
      'after',
      examples(
        'verify jax',
        'verify --all',
        'verify jax --image jax-2026-01-02 --suite unit --shard 2/4',
        "verify t5x --suite multinode --arch amd64 --results 'out/**'",
      ),
    )
    .action((flavors: string[], { all, suite, ...flags }: VerifySeveralOptions & { suite?: string[] }) =>
      perform((common) => {
        const options = { ...common, ...flags, suites: suite };
        return replyForFlavors(
          { flavors, all },
          async (flavor) => verifyReply(await verify({ ...options, flavor })),
          async (selection) => verifyReply(await verifySeveral({ ...options, ...selection })),
        );
      }),
    );
};
