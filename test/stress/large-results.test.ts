import { statSync } from 'node:fs';
import { expect, test } from 'vitest';
import { subjectKey } from '../../src/catalog/verdicts/store.js';
import { VERDICT_TYPE } from '../../src/catalog/verdicts/artifact-type.js';
import { MAX_JSON_BYTES, putArtifact, readArtifactJson, writeArtifactFile } from '../../src/oci/artifact.js';
import { useProjectFixtures } from '../support/project-fixture.js';
import { ReleaseFixture, writing } from '../support/release-fixture.js';

const newFixture = useProjectFixtures();
const FAILURES = 125_000;

async function released(script: string) {
  const releases = new ReleaseFixture(await newFixture(), writing(script, { arch: 'amd64' }), { untested: 'arm64' });
  await releases.release();
  return releases;
}

test('a 132 MB report with 125,000 failures is a failure that a later pass ends', async () => {
  const releases = await released('if [ -n "$REPORT" ]; then cp "$REPORT" .; fi');
  const { folder } = releases.fixture;
  const failure = (_: unknown, index: number) =>
    `<testcase name="t${index}"><failure message="${'x'.repeat(1000)}"/></testcase>\n`;
  folder.write({
    'junit.xml': `<testsuite name="🔥">${Array.from({ length: FAILURES }, failure).join('')}</testsuite>`,
  });
  const { results } = await folder.json('verify jax', 1, { REPORT: folder.file('junit.xml') });
  expect(results).toMatchObject([{ status: 'failed', counts: { failed: FAILURES } }]);
  expect(await releases.refusal()).toContain('unit');
  await folder.json('verify jax --force');
  await folder.json('publish');
  await folder.json('promote jax');
});

test('a verdict that an earlier version wrote too large counts, and stops nothing', async () => {
  const releases = await released('true');
  const { folder, staging } = releases.fixture;
  const { results } = await folder.json('verify jax');
  const pass: any = await readArtifactJson(staging, (await staging.getManifest(results[0].verdict.split('@')[1]))!);
  const cases = Array(FAILURES).fill({ name: 't', status: 'failed', message: 'x'.repeat(1000) });
  const text = JSON.stringify({ ...pass, status: 'failed', reasons: ['very many failed'], cases }, null, 2);
  expect(text.length).toBeGreaterThan(MAX_JSON_BYTES);
  const layers = [await writeArtifactFile(staging, 'verdict.json', VERDICT_TYPE, text)];
  const tag = `verdict-${subjectKey(pass.subject)}-${'0'.repeat(16)}`;
  await putArtifact(staging, { artifactType: VERDICT_TYPE, layers }, { tag });
  expect(await releases.refusal()).toContain('unit');
  await folder.json('verify jax --force');
  await folder.json('publish');
  await folder.json('promote jax');
});

test('a 600 MB log with no newline is kept whole', async () => {
  const { folder } = (await released("head -c 600000000 /dev/zero | tr '\\0' x")).fixture;
  const { results } = await folder.json('verify jax');
  expect(results[0].status).toBe('passed');
  expect(statSync(results[0].log).size).toBeGreaterThan(600_000_000);
});
