import { describe, expect, it } from 'vitest';
import { useProjectFixtures, type ProjectFixture } from '../support/project-fixture.js';
import { run } from '../support/cli.js';

const newFixture = useProjectFixtures();

/** Runs a program of `scripts/rig/peers.sh` with a home of its own. */
function toolsOf({ folder }: ProjectFixture) {
  const env = { ...folder.env, HOME: folder.path, COSIGN_PASSWORD: '' };
  return (command: string) => {
    const [program, ...args] = command.split(' ');
    return run(program!, args, { cwd: folder.path, env });
  };
}

const attested = (fixture: ProjectFixture) =>
  Promise.all(['amd64', 'arm64'].map((arch) => fixture.push({ arch, attested: true })));

describe('crane', () => {
  it.for(['keep', 'docker'])('validates a release with media types "%s"', async (mediaTypes) => {
    const fixture = await newFixture();
    const tool = toolsOf(fixture);
    // crane takes every layer for a tar archive, which an attestation is not.
    const { images } = await fixture.combine(await attested(fixture), { mediaTypes, attestations: false });
    const release = `${fixture.name('final')}:nightly`;
    expect(await tool(`crane validate --remote ${release}`)).toContain('PASS');
    expect(await tool(`crane digest ${release}`)).toBe(images[0]!.digest);
    expect(JSON.parse(await tool(`crane config --platform linux/arm64 ${release}`)).architecture).toBe('arm64');
  });

  it('copies a release with its attestations', async () => {
    const fixture = await newFixture();
    const { images } = await fixture.combine(await attested(fixture));
    await toolsOf(fixture)(`crane copy ${fixture.name('final')}:nightly ${fixture.name('copy')}:nightly`);
    expect(await fixture.wholeTags('copy')).toEqual({ nightly: images[0]!.digest });
  });
});

describe.for([false, true])('with the referrers API: %s', (referrers) => {
  it('oras finds, pulls and copies what it attached to a source', async () => {
    const fixture = await newFixture({ referrers });
    const tool = toolsOf(fixture);
    const images = await attested(fixture);
    const { digest } = images[1]!.manifest.descriptor;
    const final = fixture.name('final');
    fixture.folder.write({ 'sbom.txt': 'jax 0.9' });
    await tool(`oras attach --plain-http --artifact-type text/spdx ${fixture.ref({ digest })} sbom.txt`);
    const [published] = (await fixture.combine(images)).images;

    const { manifests } = JSON.parse(await tool(`oras discover --plain-http --format json ${final}@${digest}`));
    expect(manifests).toMatchObject([{ artifactType: 'text/spdx' }]);
    await tool(`oras pull --plain-http --output pulled ${final}@${manifests[0].digest}`);
    expect(fixture.folder.read('pulled/sbom.txt')).toBe('jax 0.9');
    // oras 1.2 cannot copy an index recursively unless the index has a referrer of its own.
    await tool(`oras attach --plain-http --artifact-type text/spdx ${final}:nightly sbom.txt`);
    const copied = await tool(`oras cp --recursive --from-plain-http --to-oci-layout ${final}:nightly layout:nightly`);
    expect(copied).toContain(published!.digest);
  });

  it.for([false, true])('cosign verifies the signatures of the sources (as bundles: %s)', async (bundles) => {
    const fixture = await newFixture({ referrers });
    const tool = toolsOf(fixture);
    // With an empty trusted root of its own, cosign fetches none.
    const root = { mediaType: 'application/vnd.dev.sigstore.trustedroot+json;version=0.1' };
    fixture.folder.write({ 'root.json': JSON.stringify(root) });
    const form = `--new-bundle-format=${bundles} --allow-http-registry`;
    const trust = bundles ? ' --trusted-root root.json' : '';
    const sign = (ref: string) =>
      tool(`cosign sign --key cosign.key --yes --use-signing-config=false --tlog-upload=false ${form}${trust} ${ref}`);
    const verify = (ref: string) =>
      tool(`cosign verify --key cosign.pub --insecure-ignore-tlog ${form}${trust} ${ref}`);
    await tool('cosign generate-key-pair');

    const images = await attested(fixture);
    const { digest } = images[1]!.manifest.descriptor;
    await sign(fixture.ref({ digest }));
    const [release] = (await fixture.combine(images)).images;
    expect(await verify(`${fixture.name('final')}@${digest}`)).toContain(digest);
    await expect(verify(release!.ref!)).rejects.toThrow(/no (matching )?(signatures|attestations)|no valid bundles/);

    await sign(release!.ref!);
    await fixture.combine([{ ref: release!.ref! }], { targets: [fixture.name('mirror')] });
    expect(await verify(`${fixture.name('mirror')}:nightly`)).toContain(release!.digest);
  });
});
