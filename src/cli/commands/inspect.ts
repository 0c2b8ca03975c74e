import { formatBytes } from '../../base/text.js';
import { inspect, type Inspection } from '../../index.js';
import { examples, mockOption, type Register } from '../command.js';
import { brief, nearby, table } from '../table.js';

export const inspectCommand: Register = (program, perform) => {
  program
    .command('inspect')
    .description("show an image's platforms, source commits and attached files, without pulling it")
    .argument('[ref]', "a full image reference, or a tag in the project's final repository")
    .option('--flavor <name>', "look in this flavor's repository; with no reference, show the flavor's moving tag")
    .addOption(mockOption())
    .addHelpText(
      'after',
      examples('inspect ghcr.io/acme/jax:latest', 'inspect oci:.imgbuild/store/final:latest --json'),
    )
    .action((image: string | undefined, flags: { flavor?: string }) =>
      perform(async (common) => {
        const json = await inspect({ ...common, ...flags, image });
        return { json, text: describe(json), outputs: { ref: json.ref, digest: json.digest } };
      }),
    );
};

function describe({ ref, mediaType, artifactType, images, attachments }: Inspection): string {
  const pins = images.flatMap((image) =>
    Object.entries(image.pins).map(([name, pin]) => [
      name,
      pin.commit ?? pin.version ?? '',
      pin.patches?.map((patch) => patch.name).join(', ') ?? '',
    ]),
  );
  const bases = new Set(images.flatMap(({ base }) => base ?? []));
  const sections = [
    [nearby(ref), artifactType ?? mediaType, ...[...bases].map((base) => `base: ${base}`)].join('\n'),
    table(
      ['platform', 'digest', 'size', 'layers', 'attested', 'flavor', 'stage', 'created'],
      images.map((image) => [
        image.platform,
        brief(image.digest),
        formatBytes(image.size),
        String(image.layers),
        image.attestations > 0 ? 'yes' : '',
        image.flavor ?? '',
        image.stage ?? '',
        image.created?.replace(/\.\d+/, '') ?? '',
      ]),
    ),
    table(
      ['fact', 'platform', 'value'],
      images.flatMap(({ platform, facts = {} }) =>
        Object.entries(facts).map(([name, value]) => [name, platform, value]),
      ),
    ),
    table(['source', 'commit', 'patches'], [...new Map(pins.map((row) => [row.join(), row])).values()]),
    table(
      ['attached to', 'digest', 'type'],
      attachments.map(({ subject, digest, type }) => [brief(subject), brief(digest), type]),
    ),
  ];
  return sections.filter(Boolean).join('\n\n');
}
