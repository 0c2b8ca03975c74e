import { formatBytes } from '../../base/text.js';
import { exportRelease, type ExportOptions, type ExportResult } from '../../index.js';
import { examples, mockOption, type Register } from '../command.js';
import { brief, table } from '../table.js';

export const exportCommand: Register = (program, perform) => {
  program
    .command('export')
    .description('write a named release, with its signatures, SBOMs and verdicts, as one OCI archive')
    .argument('<name>', 'the name that "release" gave it')
    .requiredOption('--out <file>', 'the tar file to write')
    .option('--no-mealkits', 'leave the mealkits out')
    .addOption(mockOption())
    .addHelpText(
      'after',
      examples('export 26.01 --out jax-26.01.tar', 'export 26.01 --out jax-26.01.tar --no-mealkits'),
    )
    .action((name: string, flags: ExportOptions) =>
      perform(async (common) => {
        const json = await exportRelease({ ...common, ...flags, name });
        return { json, text: describe(json, flags.out), outputs: { file: json.file, digest: json.digest } };
      }),
    );
};

function describe({ release, bytes, digest, images }: ExportResult, out: string): string {
  const rows = images.map((image) => [
    image.flavor,
    image.stage,
    image.tags.join(' '),
    brief(image.digest),
    ...[image.signatures, image.sboms, image.verdicts].map(String),
  ]);
  return [
    `Release ${release}, contents ${digest}`,
    table(['flavor', 'stage', 'tags', 'digest', 'signatures', 'SBOMs', 'verdicts'], rows),
    `Wrote ${out} (${formatBytes(bytes)})`,
  ].join('\n\n');
}
