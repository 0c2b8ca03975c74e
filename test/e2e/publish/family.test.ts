import { existsSync, rmSync } from 'node:fs';
import { describe, expect, it } from 'vitest';
import { hashContent } from '../../../src/base/names/digest.js';
import { MediaType } from '../../../src/oci/manifest.js';
import { registryError } from '../../support/proxy.js';
import { ARCHS, MONDAY, outcomes, PAIR, TUESDAY, useProjectFixtures } from '../../support/project-fixture.js';

const newFixture = useProjectFixtures();
const JAX_TAGS = ['jax', `jax-${MONDAY}`, 'latest'];

describe('publishing a family', () => {
  it('dates tags by the records, and keeps the digest of unchanged images from day to day', async () => {
    const fixture = await newFixture().then((made) =>
      made.configure({}, { ...PAIR, jax: { parent: 'base', priority: 1000 } }),
    );
    await Promise.all([
      fixture.build('base'),
      fixture.build('jax'),
      fixture.build('jax', { stage: 'mealkit', edition: 'kit' }),
    ]);
    await fixture.publish({ date: '2026-02-01' });
    const monday = await fixture.wholeTags();
    expect(Object.keys(monday).sort()).toEqual(['base', `base-${MONDAY}`, ...JAX_TAGS]);
    expect(await fixture.tagNames('mealkit')).toEqual(JAX_TAGS);
    await fixture.build('base', { date: TUESDAY, edition: MONDAY, status: 'reused' });
    expect(await fixture.writesOf(() => fixture.publish())).toEqual([
      `PUT /v2/${fixture.path}/final/manifests/base-${TUESDAY}`,
    ]);
    expect(await fixture.tags()).toEqual({ ...monday, [`base-${TUESDAY}`]: monday.base });
  });

  it("never hands latest to another flavor when its owner's build failed", async () => {
    const fixture = await newFixture();
    await fixture.build('base');
    for (const arch of ARCHS) fixture.record('jax', arch, { status: 'failed' });
    expect(outcomes(await fixture.publish({ allowPartial: true })).jax).toBe('refused missing-architecture');
    expect(await fixture.tagNames()).toEqual(['base', `base-${MONDAY}`]);
  });

  it('exits with 1 when one flavor fails and another is refused, and with 2 when nothing was built', async () => {
    const fixture = await newFixture();
    expect((await fixture.folder.json('publish', 2)).error.code).toBe('nothing-to-publish');
    await fixture.build('base', { overrides: ['--patches'] });
    await fixture.build('jax', { ref: fixture.ref({ digest: hashContent('pruned') }) });
    expect(outcomes(await fixture.folder.json('publish', 1))).toEqual({ base: 'refused overridden', jax: 'failed' });
  });

  it('gives each mirror its own form, and lets none hold up the main repository', async () => {
    const fixture = await newFixture();
    const final = [fixture.name('final'), { name: fixture.name('old'), mediaTypes: 'docker' }, fixture.name('closed')];
    fixture.configure({ repositories: { staging: fixture.name('staging'), final } });
    await fixture.build('jax');
    fixture.proxy.fail(
      { repository: `${fixture.path}/closed`, isWrite: true },
      registryError(403, 'DENIED', 'no'),
      Infinity,
    );
    expect((await fixture.publish()).images.map(({ status }) => status)).toEqual(['published', 'published', 'failed']);
    expect((await fixture.manifest('jax', 'old')).mediaType).toBe(MediaType.dockerList);
    fixture.proxy.heal();
    expect((await fixture.publish()).images.map(({ status }) => status)).toEqual([
      'unchanged',
      'unchanged',
      'published',
    ]);
    expect(await fixture.wholeTags('closed')).toEqual(await fixture.tags());
  });

  it('tags no mirror when the copy to the main repository fails', async () => {
    const fixture = await newFixture();
    fixture.proxy.fail(
      { repository: `${fixture.path}/final`, isWrite: true },
      registryError(403, 'DENIED', 'no'),
      Infinity,
    );
    await fixture.combine([await fixture.push()], { targets: [fixture.name('final'), fixture.name('mirror')] });
    expect(await fixture.tags('mirror')).toEqual({});
  });

  it("shows each tag's digests and the bytes to move in a dry run, which writes nothing", async () => {
    const fixture = await newFixture();
    await fixture.build('jax');
    const from = (await fixture.publish()).images[0]!.digest!;
    const images = await fixture.build('jax', { date: TUESDAY });
    const bytes = images.flatMap(({ config, layers }) => [config, ...layers]).reduce((sum, { size }) => sum + size, 0);
    fixture.proxy.clearLog();
    const [planned] = (await fixture.publish({ dryRun: true })).images;
    const { stdout } = await fixture.folder.imgbuild('publish --dry-run');
    await fixture.combine(images, { dryRun: true, targets: ['oci:out'] });
    expect([fixture.proxy.requests({ isWrite: true }), existsSync(fixture.folder.file('out'))]).toEqual([[], false]);

    const to = (await fixture.publish()).images[0]!.digest!;
    expect(planned).toMatchObject({ status: 'planned', bytes });
    expect(planned!.changes).toContainEqual({ name: 'latest', fixed: false, action: 'move', from, to });
    expect(stdout).toMatch(new RegExp(`:latest +move +\\S*${from.slice(7, 15)}\\S* +\\S*${to.slice(7, 15)}`));
    expect(stdout).toMatch(/ create .* \d[\d.]* \w*B/);
  });
});

describe('mock repositories', () => {
  it.for([{ mock: true }, { env: { GITHUB_EVENT_NAME: 'pull_request' } }])('take all writes of %j', async (options) => {
    const fixture = await newFixture();
    await fixture.build('jax', { mock: true });
    await fixture.publish(options);
    const images = await fixture.build('jax', { mock: true, edition: 'pushed again' });
    expect(outcomes(await fixture.publish(options))).toEqual({ jax: 'published' });
    await fixture.combine(images, options);
    expect(await fixture.tagNames('mock-final')).toEqual([...JAX_TAGS, 'nightly']);
    expect(fixture.proxy.requests(({ isWrite, url }) => isWrite && !url.pathname.includes('/mock-final/'))).toEqual([]);
    await expect(fixture.publish()).rejects.toMatchObject({ hint: expect.stringContaining('--mock') });
  });

  it('take an experimental flavor, whose trouble gates nothing', async () => {
    const fixture = await newFixture();
    fixture.folder.write({ 'flavors/base.yaml': { image: 'scratch', experimental: true, priority: 2000 } });
    await Promise.all([fixture.build('base'), fixture.build('jax')]);
    await fixture.publish();
    expect(await fixture.tagNames()).toEqual(JAX_TAGS);
    expect(await fixture.tagNames('mock-final')).toContain('base');
    await fixture.build('jax', { date: TUESDAY });
    fixture.record('base', 'arm64', { status: 'failed' });
    const result = await fixture.publish({ allOrNothing: true });
    expect([result.outcome, outcomes(result).jax]).toEqual(['done', 'published']);
  });
});

describe('a DOCKER_TAGS list', () => {
  it('takes each architecture from its image, and an empty tag as a failed build', async () => {
    const fixture = await newFixture();
    const [jax, [base]] = await Promise.all([fixture.build('jax'), fixture.build('base')]);
    const expected = (await fixture.publish({ dryRun: true, flavors: ['jax'] })).images[0]!.digest;
    rmSync(fixture.folder.file('.imgbuild'), { recursive: true });
    const entry = (flavor: string, tag = '') => ({ flavor, stage: 'final', priority: 1000, tag });
    fixture.folder.write({
      'lists/amd64.json': JSON.stringify([entry('base', base!.ref), entry('jax', jax[1]!.ref)]),
      'lists/arm64.json': JSON.stringify([entry('base'), entry('jax', jax[0]!.ref)]),
    });
    const result = await fixture.folder.json(`publish --from lists/amd64.json lists/arm64.json --date ${MONDAY}`, 3);
    expect(outcomes(result)).toEqual({ base: 'refused missing-architecture', jax: 'published' });
    expect(await fixture.wholeTags()).toEqual(Object.fromEntries(JAX_TAGS.map((tag) => [tag, expected])));
  });

  it.for([
    [{ flavor: 'jaxx', stage: 'final', tag: '' }, /entry 1: .*jaxx/],
    [{ flavor: 'jax', stage: 'finale', tag: '' }, /entry 1: stage/],
    [{ flavor: 'jax', stage: 'final', tag: 'not a reference' }, /entry 1: .*not a reference/],
    [{ flavor: 'jax', stage: 'final', image: 'oci:store:jax' }, /entry 1: tag/],
  ] as const)('stops at %j', async ([entry, message]) => {
    const fixture = await newFixture();
    fixture.folder.write({ 'tags.json': JSON.stringify([entry]) });
    await expect(fixture.publish({ from: ['tags.json'] })).rejects.toThrow(message);
  });
});

describe('in GitHub Actions', () => {
  const actions = { GITHUB_ACTIONS: 'true', GITHUB_OUTPUT: 'output', GITHUB_STEP_SUMMARY: 'summary' };
  const outputsIn = (text: string) =>
    Object.fromEntries([...text.matchAll(/^([\w-]+)<<(.+)\n([^]*?)\n\2$/gm)].map(([, name, , value]) => [name, value]));

  it('writes the digest and tags as step outputs, with no project', async () => {
    const fixture = await newFixture();
    const sources = (await fixture.build('jax')).map(({ ref }) => ref);
    rmSync(fixture.folder.file('imgbuild.yaml'));
    const flags = ['--target', fixture.name('final'), '--tags', 'nightly-{{date}}\nnightly', '--date', MONDAY];
    const result = await fixture.folder.json(['publish', '--source', ...sources, ...flags], 0, actions);
    const { digest, tags, json } = outputsIn(fixture.folder.read('output'));
    expect(digest).toBe((await fixture.tags()).nightly);
    expect(tags).toBe(`${fixture.name('final')}:nightly-${MONDAY}\n${fixture.name('final')}:nightly`);
    expect(JSON.parse(json)).toEqual(result);
  });

  it("annotates a refusal, and keeps a record's text as text", async () => {
    const fixture = await newFixture();
    await fixture.build('jax');
    fixture.record('jax', 'arm64', { status: 'blocked', reason: '100% <b>a|b</b> @team\n::notice::from a log' });
    const { code, stdout, stderr } = await fixture.folder.imgbuild('publish', actions);
    expect(code).toBe(3);
    expect(`${stdout}\n${stderr}`.match(/^\s*::.*/gm)).toEqual([expect.stringMatching(/^::error::jax final.*100%25/)]);
    const summary = fixture.folder.read('summary').trim().split('\n');
    expect(summary).toHaveLength(5);
    expect(summary[4]).toContain('&#60;b&#62;a\\|b');
    expect(summary[4]).not.toContain('@team');
    expect(outputsIn(fixture.folder.read('output'))).toMatchObject({ digest: '', tags: '' });
  });
});
