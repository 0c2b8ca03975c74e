import { existsSync, rmSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { digestOf } from '../../../src/base/names/digest.js';
import { MediaType } from '../../../src/oci/manifest.js';
import { registryError } from '../../support/proxy.js';
import { ARCHS, MONDAY, outcomes, PAIR, TUESDAY, useSites } from '../../support/project-fixture.js';

const newSite = useSites();
const JAX_TAGS = ['jax', `jax-${MONDAY}`, 'latest'];

describe('publishing a family', () => {
  it('dates tags by the records, and keeps the digest of unchanged images from day to day', async () => {
    const site = await newSite().then((made) =>
      made.configure({}, { ...PAIR, jax: { parent: 'base', priority: 1000 } }),
    );
    await Promise.all([site.build('base'), site.build('jax'), site.build('jax', { stage: 'mealkit', edition: 'kit' })]);
    await site.publish({ date: '2026-02-01' });
    const monday = await site.wholeTags();
    expect(Object.keys(monday).sort()).toEqual(['base', `base-${MONDAY}`, ...JAX_TAGS]);
    expect(await site.tagNames('mealkit')).toEqual(JAX_TAGS);
    await site.build('base', { date: TUESDAY, edition: MONDAY, status: 'reused' });
    expect(await site.writesOf(() => site.publish())).toEqual([`PUT /v2/${site.path}/final/manifests/base-${TUESDAY}`]);
    expect(await site.tags()).toEqual({ ...monday, [`base-${TUESDAY}`]: monday.base });
  });

  it("never hands latest to another flavor when its owner's build failed", async () => {
    const site = await newSite();
    await site.build('base');
    for (const arch of ARCHS) site.record('jax', arch, { status: 'failed' });
    expect(outcomes(await site.publish({ allowPartial: true })).jax).toBe('refused missing-architecture');
    expect(await site.tagNames()).toEqual(['base', `base-${MONDAY}`]);
  });

  it('exits with 1 when one flavor fails and another is refused, and with 2 when nothing was built', async () => {
    const site = await newSite();
    expect((await site.folder.json('publish', 2)).error.code).toBe('nothing-to-publish');
    await site.build('base', { overrides: ['--patches'] });
    await site.build('jax', { ref: site.ref({ digest: digestOf('pruned') }) });
    expect(outcomes(await site.folder.json('publish', 1))).toEqual({ base: 'refused overridden', jax: 'failed' });
  });

  it('gives each mirror its own form, and lets none hold up the main repository', async () => {
    const site = await newSite();
    const final = [site.name('final'), { name: site.name('old'), mediaTypes: 'docker' }, site.name('closed')];
    site.configure({ repositories: { staging: site.name('staging'), final } });
    await site.build('jax');
    site.proxy.fail({ repository: `${site.path}/closed`, isWrite: true }, registryError(403, 'DENIED', 'no'), Infinity);
    expect((await site.publish()).images.map(({ status }) => status)).toEqual(['published', 'published', 'failed']);
    expect((await site.manifest('jax', 'old')).mediaType).toBe(MediaType.dockerList);
    site.proxy.heal();
    expect((await site.publish()).images.map(({ status }) => status)).toEqual(['unchanged', 'unchanged', 'published']);
    expect(await site.wholeTags('closed')).toEqual(await site.tags());
  });

  it('tags no mirror when the copy to the main repository fails', async () => {
    const site = await newSite();
    site.proxy.fail({ repository: `${site.path}/final`, isWrite: true }, registryError(403, 'DENIED', 'no'), Infinity);
    await site.combine([await site.push()], { targets: [site.name('final'), site.name('mirror')] });
    expect(await site.tags('mirror')).toEqual({});
  });

  it("shows each tag's digests and the bytes to move in a dry run, which writes nothing", async () => {
    const site = await newSite();
    await site.build('jax');
    const from = (await site.publish()).images[0]!.digest!;
    const images = await site.build('jax', { date: TUESDAY });
    const bytes = images.flatMap(({ config, layers }) => [config, ...layers]).reduce((sum, { size }) => sum + size, 0);
    site.proxy.clearLog();
    const [planned] = (await site.publish({ dryRun: true })).images;
    const { stdout } = await site.folder.imgbuild('publish --dry-run');
    await site.combine(images, { dryRun: true, targets: ['oci:out'] });
    expect([site.proxy.requests({ isWrite: true }), existsSync(site.folder.file('out'))]).toEqual([[], false]);

    const to = (await site.publish()).images[0]!.digest!;
    expect(planned).toMatchObject({ status: 'planned', bytes });
    expect(planned!.changes).toContainEqual({ name: 'latest', fixed: false, action: 'move', from, to });
    expect(stdout).toMatch(new RegExp(`:latest +move +\\S*${from.slice(7, 15)}\\S* +\\S*${to.slice(7, 15)}`));
    expect(stdout).toMatch(/ create .* \d[\d.]* \w*B/);
  });
});

describe('mock repositories', () => {
  it.for([{ mock: true }, { env: { GITHUB_EVENT_NAME: 'pull_request' } }])('take all writes of %j', async (options) => {
    const site = await newSite();
    await site.build('jax', { mock: true });
    await site.publish(options);
    const images = await site.build('jax', { mock: true, edition: 'pushed again' });
    expect(outcomes(await site.publish(options))).toEqual({ jax: 'published' });
    await site.combine(images, options);
    expect(await site.tagNames('mock-final')).toEqual([...JAX_TAGS, 'nightly']);
    expect(site.proxy.requests(({ isWrite, url }) => isWrite && !url.pathname.includes('/mock-final/'))).toEqual([]);
    await expect(site.publish()).rejects.toMatchObject({ hint: expect.stringContaining('--mock') });
  });

  it('take an experimental flavor, whose trouble gates nothing', async () => {
    const site = await newSite();
    site.folder.write({ 'flavors/base.yaml': { image: 'scratch', experimental: true, priority: 2000 } });
    await Promise.all([site.build('base'), site.build('jax')]);
    await site.publish();
    expect(await site.tagNames()).toEqual(JAX_TAGS);
    expect(await site.tagNames('mock-final')).toContain('base');
    await site.build('jax', { date: TUESDAY });
    site.record('base', 'arm64', { status: 'failed' });
    const result = await site.publish({ allOrNothing: true });
    expect([result.outcome, outcomes(result).jax]).toEqual(['done', 'published']);
  });
});

describe('a DOCKER_TAGS list', () => {
  it('takes each architecture from its image, and an empty tag as a failed build', async () => {
    const site = await newSite();
    const [jax, [base]] = await Promise.all([site.build('jax'), site.build('base')]);
    const expected = (await site.publish({ dryRun: true, flavors: ['jax'] })).images[0]!.digest;
    rmSync(site.folder.file('.imgbuild'), { recursive: true });
    const entry = (flavor: string, tag = '') => ({ flavor, stage: 'final', priority: 1000, tag });
    site.folder.write({
      'lists/amd64.json': JSON.stringify([entry('base', base!.ref), entry('jax', jax[1]!.ref)]),
      'lists/arm64.json': JSON.stringify([entry('base'), entry('jax', jax[0]!.ref)]),
    });
    const result = await site.folder.json(`publish --from lists/amd64.json lists/arm64.json --date ${MONDAY}`, 3);
    expect(outcomes(result)).toEqual({ base: 'refused missing-architecture', jax: 'published' });
    expect(await site.wholeTags()).toEqual(Object.fromEntries(JAX_TAGS.map((tag) => [tag, expected])));
  });

  it.for([
    [{ flavor: 'jaxx', stage: 'final', tag: '' }, /entry 1: .*jaxx/],
    [{ flavor: 'jax', stage: 'finale', tag: '' }, /entry 1: stage/],
    [{ flavor: 'jax', stage: 'final', tag: 'not a reference' }, /entry 1: .*not a reference/],
    [{ flavor: 'jax', stage: 'final', image: 'oci:store:jax' }, /entry 1: tag/],
  ] as const)('stops at %j', async ([entry, message]) => {
    const site = await newSite();
    site.folder.write({ 'tags.json': JSON.stringify([entry]) });
    await expect(site.publish({ from: ['tags.json'] })).rejects.toThrow(message);
  });
});

describe('in GitHub Actions', () => {
  const actions = { GITHUB_ACTIONS: 'true', GITHUB_OUTPUT: 'output', GITHUB_STEP_SUMMARY: 'summary' };
  const outputsIn = (text: string) =>
    Object.fromEntries([...text.matchAll(/^([\w-]+)<<(.+)\n([^]*?)\n\2$/gm)].map(([, name, , value]) => [name, value]));

  it('writes the digest and tags as step outputs, with no project', async () => {
    const site = await newSite();
    const sources = (await site.build('jax')).map(({ ref }) => ref);
    rmSync(site.folder.file('imgbuild.yaml'));
    const flags = ['--target', site.name('final'), '--tags', 'nightly-{{date}}\nnightly', '--date', MONDAY];
    const result = await site.folder.json(['publish', '--source', ...sources, ...flags], 0, actions);
    const { digest, tags, json } = outputsIn(site.folder.read('output'));
    expect(digest).toBe((await site.tags()).nightly);
    expect(tags).toBe(`${site.name('final')}:nightly-${MONDAY}\n${site.name('final')}:nightly`);
    expect(JSON.parse(json)).toEqual(result);
  });

  it("annotates a refusal, and keeps a record's text as text", async () => {
    const site = await newSite();
    await site.build('jax');
    site.record('jax', 'arm64', { status: 'blocked', reason: '100% <b>a|b</b> @team\n::notice::from a log' });
    const { code, stdout, stderr } = await site.folder.imgbuild('publish', actions);
    expect(code).toBe(3);
    expect(`${stdout}\n${stderr}`.match(/^\s*::.*/gm)).toEqual([expect.stringMatching(/^::error::jax final.*100%25/)]);
    const summary = site.folder.read('summary').trim().split('\n');
    expect(summary).toHaveLength(5);
    expect(summary[4]).toContain('&#60;b&#62;a\\|b');
    expect(summary[4]).not.toContain('@team');
    expect(outputsIn(site.folder.read('output'))).toMatchObject({ digest: '', tags: '' });
  });
});
