import { describe, expect, it } from 'vitest';
import { useSites, type Site } from '../support/project-fixture.js';
import { run } from '../support/cli.js';

const newSite = useSites();

/** Runs a program of `scripts/rig/peers.sh` with a home of its own. */
function toolsOf({ folder }: Site) {
  const env = { ...folder.env, HOME: folder.path, COSIGN_PASSWORD: '' };
  return (command: string) => {
    const [program, ...args] = command.split(' ');
    return run(program!, args, { cwd: folder.path, env });
  };
}

const attested = (site: Site) => Promise.all(['amd64', 'arm64'].map((arch) => site.push({ arch, attested: true })));

describe('crane', () => {
  it.for(['keep', 'docker'])('validates a release with media types "%s"', async (mediaTypes) => {
    const site = await newSite();
    const tool = toolsOf(site);
    // crane takes every layer for a tar archive, which an attestation is not.
    const { images } = await site.combine(await attested(site), { mediaTypes, attestations: false });
    const release = `${site.name('final')}:nightly`;
    expect(await tool(`crane validate --remote ${release}`)).toContain('PASS');
    expect(await tool(`crane digest ${release}`)).toBe(images[0]!.digest);
    expect(JSON.parse(await tool(`crane config --platform linux/arm64 ${release}`)).architecture).toBe('arm64');
  });

  it('copies a release with its attestations', async () => {
    const site = await newSite();
    const { images } = await site.combine(await attested(site));
    await toolsOf(site)(`crane copy ${site.name('final')}:nightly ${site.name('copy')}:nightly`);
    expect(await site.wholeTags('copy')).toEqual({ nightly: images[0]!.digest });
  });
});

describe.for([false, true])('with the referrers API: %s', (referrers) => {
  it('oras finds, pulls and copies what it attached to a source', async () => {
    const site = await newSite({ referrers });
    const tool = toolsOf(site);
    const images = await attested(site);
    const { digest } = images[1]!.manifest.descriptor;
    const final = site.name('final');
    site.folder.write({ 'sbom.txt': 'jax 0.9' });
    await tool(`oras attach --plain-http --artifact-type text/spdx ${site.ref({ digest })} sbom.txt`);
    const [published] = (await site.combine(images)).images;

    const { manifests } = JSON.parse(await tool(`oras discover --plain-http --format json ${final}@${digest}`));
    expect(manifests).toMatchObject([{ artifactType: 'text/spdx' }]);
    await tool(`oras pull --plain-http --output pulled ${final}@${manifests[0].digest}`);
    expect(site.folder.read('pulled/sbom.txt')).toBe('jax 0.9');
    // oras 1.2 cannot copy an index recursively unless the index has a referrer of its own.
    await tool(`oras attach --plain-http --artifact-type text/spdx ${final}:nightly sbom.txt`);
    const copied = await tool(`oras cp --recursive --from-plain-http --to-oci-layout ${final}:nightly layout:nightly`);
    expect(copied).toContain(published!.digest);
  });

  it.for([false, true])('cosign verifies the signatures of the sources (as bundles: %s)', async (bundles) => {
    const site = await newSite({ referrers });
    const tool = toolsOf(site);
    // With an empty trusted root of its own, cosign fetches none.
    const root = { mediaType: 'application/vnd.dev.sigstore.trustedroot+json;version=0.1' };
    site.folder.write({ 'root.json': JSON.stringify(root) });
    const form = `--new-bundle-format=${bundles} --allow-http-registry`;
    const trust = bundles ? ' --trusted-root root.json' : '';
    const sign = (ref: string) =>
      tool(`cosign sign --key cosign.key --yes --use-signing-config=false --tlog-upload=false ${form}${trust} ${ref}`);
    const verify = (ref: string) =>
      tool(`cosign verify --key cosign.pub --insecure-ignore-tlog ${form}${trust} ${ref}`);
    await tool('cosign generate-key-pair');

    const images = await attested(site);
    const { digest } = images[1]!.manifest.descriptor;
    await sign(site.ref({ digest }));
    const [release] = (await site.combine(images)).images;
    expect(await verify(`${site.name('final')}@${digest}`)).toContain(digest);
    await expect(verify(release!.ref!)).rejects.toThrow(/no (matching )?(signatures|attestations)|no valid bundles/);

    await sign(release!.ref!);
    await site.combine([{ ref: release!.ref! }], { targets: [site.name('mirror')] });
    expect(await verify(`${site.name('mirror')}:nightly`)).toContain(release!.digest);
  });
});
