import { createHash } from 'node:crypto';
import { createReadStream, readFileSync, symlinkSync } from 'node:fs';
import { buffer } from 'node:stream/consumers';
import { createGunzip } from 'node:zlib';
import tar from 'tar-stream';
import { expect } from 'vitest';
import { plan } from '../../../src/index.js';
import { run, testEnv } from '../../support/cli.js';
import { noise } from '../../support/images.js';
import { Folder } from '../../support/project.js';
import { FILES, LINKS, SCENARIOS, type Scenario, type Subject } from './changes.js';

/** Makes random changes to a scenario, and requires that equal fingerprints go with equal images. */
export async function compareWithBuildKit(name: string, base: string, rounds: number, seed: string): Promise<void> {
  const scenario = SCENARIOS[name]!;
  using folder = new Folder({
    ...Object.fromEntries(FILES.map((file) => [`context/${file}`, file])),
    'imgbuild.yaml': {},
    'extra/top': 'top',
    'extra/sub/in': 'in',
  });
  for (const [link, target] of Object.entries(LINKS)) symlinkSync(target, folder.file(`context/${link}`));
  const subject: Subject = { folder, text: 't', args: {}, labels: {} };
  let draws = 0;
  const pick = <T>(choices: readonly T[]): T =>
    choices[noise(4, `${seed} ${name} ${draws++}`).readUInt32BE() % choices.length]!;

  const imageByFingerprint = new Map<string, unknown>();
  const story: string[] = [];
  for (let round = 0; round <= rounds; round++) {
    if (round > 0) story.push(pick(scenario.changes)(subject, pick, round));
    const fingerprint = await planFingerprint(subject, scenario, base);
    const image = await buildKitsImage(subject, base).catch((error: unknown) => {
      // BuildKit cannot follow some chains of links, and then there is no image to compare.
      if (round === 0 || !/failed to compute cache key.*not found/.test(String(error))) throw error;
    });
    if (image === undefined) continue;
    expect(image, story.join('\n')).toEqual(imageByFingerprint.get(fingerprint) ?? image);
    imageByFingerprint.set(fingerprint, image);
  }
}

async function planFingerprint(
  { folder, text, args, labels }: Subject,
  { head = '', body }: Scenario,
  base: string,
): Promise<string> {
  const keys = { dockerfile: 'subject.Dockerfile', context: 'context', contexts: { extra: 'extra' } };
  const from = body.includes('RUN') ? '${BASE_IMAGE}' : 'scratch';
  folder.write({
    'subject.Dockerfile': `ARG BASE_IMAGE\n${head}\nFROM ${from}\n${body}\n`.replaceAll('@', text),
    'flavors/subject.yaml': { image: base, arch: ['amd64'], args, labels, ...keys },
  });
  const [image] = (await plan({ cwd: folder.path, all: true, env: testEnv() })).images;
  expect(image).toMatchObject({ status: 'build', fingerprint: expect.any(String) });
  return image!.fingerprint!;
}

/** Plain buildx, with nothing of imgbuild's in between. Times are left out. */
async function buildKitsImage({ folder, args, labels }: Subject, base: string): Promise<unknown> {
  using out = new Folder();
  const pairs = (flag: string, values: object) => Object.entries(values).map((pair) => `--${flag}=${pair.join('=')}`);
  await run(
    'docker',
    [
      ...['buildx', 'build', '--network=host', '--provenance=false', '--platform=linux/amd64'],
      ...['--file=subject.Dockerfile', '--build-context=extra=extra', `--output=type=oci,tar=false,dest=${out.path}`],
      ...[...pairs('build-arg', { ...args, BASE_IMAGE: base }), ...pairs('label', labels), 'context'],
    ],
    { cwd: folder.path },
  );
  const blob = ({ digest }: { digest: string }) => out.file(`blobs/${digest.replace(':', '/')}`);
  const json = (descriptor: { digest: string }) => JSON.parse(readFileSync(blob(descriptor), 'utf8'));
  const manifest = json(JSON.parse(out.read('index.json')).manifests[0]);
  const files: Record<string, string> = {};
  for (const layer of manifest.layers ?? []) {
    for await (const entry of createReadStream(blob(layer)).pipe(createGunzip()).pipe(tar.extract())) {
      const { name, type, mode, uid, gid, linkname } = entry.header;
      const content = createHash('sha256').update(await buffer(entry));
      files[name] = [type, mode?.toString(8), uid, gid, linkname, content.digest('hex')].join(' ');
    }
  }
  return { files, config: json(manifest.config).config };
}
