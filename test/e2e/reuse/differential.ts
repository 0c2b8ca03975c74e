import { symlinkSync } from 'node:fs';
import { build } from '../../../src/index.js';
import { testEnv } from '../../support/cli.js';
import { noise } from '../../support/images.js';
import { Folder } from '../../support/project.js';
import { FILES, LINKS, SCENARIOS, type Scenario, type Subject } from './changes.js';
import { buildPlainly, expectSameImage, readContent } from './plain-buildx.js';

/** Makes random changes to a scenario. After each, what imgbuild builds or reuses must be what plain buildx builds. */
export async function compareWithBuildKit(name: string, base: string, rounds: number, seed: string): Promise<void> {
  const scenario = SCENARIOS[name]!;
  using folder = new Folder({
    ...Object.fromEntries(FILES.map((file) => [`context/${file}`, file])),
    'imgbuild.yaml': { build: { network: 'host' } },
    'extra/top': 'top',
    'extra/sub/in': 'in',
  });
  for (const [link, target] of Object.entries(LINKS)) symlinkSync(target, folder.file(`context/${link}`));
  const subject: Subject = { folder, text: 't', args: {}, labels: {} };
  let draws = 0;
  const pick = <T>(choices: readonly T[]): T =>
    choices[noise(4, `${seed} ${name} ${draws++}`).readUInt32BE() % choices.length]!;

  const story: string[] = [];
  const image = scenario.body.includes('RUN') ? base : 'scratch';
  for (let round = 0; round <= rounds; round++) {
    if (round > 0) story.push(pick(scenario.changes)(subject, pick, round));
    writeFlavor(subject, scenario, image);
    const args = { ...subject.args, BASE_IMAGE: image };
    const plain = await buildPlainly(folder, { ...PLACES, args, labels: subject.labels }).catch((error: unknown) => {
      // BuildKit cannot follow some chains of links, and then there is no image to compare.
      if (round === 0 || !/failed to compute cache key.*not found/.test(String(error))) throw error;
    });
    if (plain === undefined) continue;
    const { ref, reason } = (await build({ cwd: folder.path, all: true, env: testEnv() })).images.at(-1)!;
    if (ref === undefined) throw new Error([...story, reason].join('\n'));
    expectSameImage(await readContent(ref), plain, story.join('\n'));
  }
}

const PLACES = { dockerfile: 'recipe/subject.Dockerfile', context: 'context', contexts: { extra: 'extra' } };

function writeFlavor({ folder, text, args, labels }: Subject, scenario: Scenario, image: string): void {
  const { head = '', stage, body } = scenario;
  const from = `FROM \${BASE_IMAGE}${stage ? ` AS ${stage}` : ''}`;
  folder.write({
    [PLACES.dockerfile]: `ARG BASE_IMAGE\n${head}\n${from}\n${body}\n`.replaceAll('@', text),
    'flavors/subject.yaml': { image, arch: ['amd64'], args, labels, ...PLACES },
  });
}
