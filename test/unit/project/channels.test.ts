import { expect, test } from 'vitest';
import { formatRepository } from '../../../src/base/names/reference.js';
import { listChannelTargets } from '../../../src/config/project/channels.js';
import { load, mistakes } from './harness.js';

const REPOSITORIES = 'repositories: { staging: r.example/staging, final: r.example/final }\n';
const withChannels = (...lines: string[]) => ({
  'imgbuild.yaml': `${REPOSITORIES}channels:\n${lines.map((line) => `  ${line}\n`).join('')}`,
});

test('channels come after the ones that they follow, and have defaults', async () => {
  const { channels, flavors } = await load(
    withChannels('stable: { after: beta, soak: 2d, repositories: "c.example/{{flavor}}" }', 'beta: { soak: 0 }'),
  );
  expect([...channels.values()].map(({ name, after, soak, tags }) => [name, after, soak, tags[0]?.text])).toEqual([
    ['beta', 'verified', 0, '{{flavor}}-beta'],
    ['stable', 'beta', 172_800, '{{flavor}}-stable'],
  ]);
  const targets = listChannelTargets(flavors.get('jax')!);
  expect(targets.map(({ repository }) => formatRepository(repository))).toEqual(['c.example/jax']);
});

test("in its own repository, a channel may use the other rules' tags", async () => {
  const tags = '["{{flavor}}", "{{flavor}}-{{date}}", latest]';
  expect(await mistakes(withChannels(`stable: { tags: ${tags}, repositories: c.example/all }`))).toEqual([]);
});

test.for([
  [['stable: { after: verifed }'], /^imgbuild.yaml:3.*no channel "verifed".*"verified"/],
  [['a: { after: b }', 'b: { after: a }'], /^imgbuild.yaml:4.*cycle: a after b after a/],
  [['a: { after: a }'], /cycle: a after a/],
  [['verified: {}'], /cannot be called "verified"/],
  [['"2026": {}'], /name of a channel/],
  [['stable: { soak: 48 }'], /"48" is not a duration/],
  [['stable: { tags: "{{flavor}}" }'], /stable and the final tags of base would both write r.example\/final:base\./],
  [['stable: { tags: ["{{flavor}}-s", "{{flavor}}-{{date}}"] }'], /final tags of base would both write/],
  [['latest-verified: {}'], /the verified tags of base would both write/],
  [['stable: { tags: stable }'], /no moving tag that belongs to base alone/],
  [['stable: { tags: "{{flavor}}-s-{{date}}" }'], /no moving tag/],
  [['stable: { tags: ["{{flavor}}-s", "{{facts.python}}"] }'], /^imgbuild.yaml:3.*has no \{\{facts.python\}\}/],
  [['a: {}', 'b: { tags: "{{flavor}}-a" }'], /channel a and the channel b would both write/],
  [['stable: { repositories: r.example/staging }'], /^imgbuild.yaml:3.*also the staging repository/],
] as const)('%j is a mistake', async ([lines, message]) => {
  expect((await mistakes(withChannels(...lines)))[0]).toMatch(message);
});
