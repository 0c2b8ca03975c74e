import { importRelease, type ImportOptions } from '../../index.js';
import { examples, mockOption, type Register } from '../command.js';
import { releaseReply } from '../release-reply.js';

export const importCommand: Register = (program, perform) => {
  program
    .command('import')
    .description('check an archive that "export" wrote, and publish its release; needs no project')
    .argument('<file>', 'the archive')
    .requiredOption('--target <repository>', 'where the images go; it may hold {{flavor}} and {{stage}}')
    .option('--dry-run', 'check the archive, show the tags and the bytes to move, and write nothing')
    .option('--create-repositories', 'create missing Amazon ECR repositories')
    .addOption(mockOption())
    .addHelpText(
      'after',
      examples(
        'import jax-26.01.tar --target registry.internal/ml/jax',
        "import jax-26.01.tar --target 'registry.internal/ml/{{flavor}}' --dry-run",
      ),
    )
    .action((file: string, flags: ImportOptions) =>
      perform(async (common) => {
        const result = await importRelease({ ...common, ...flags, file });
        const reply = releaseReply(result, `Import of ${result.release}`, 'imported');
        return { ...reply, text: `Release ${result.release}, contents ${result.digest}\n\n${reply.text}` };
      }),
    );
};
