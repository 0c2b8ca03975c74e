import { cpSync, rmSync } from 'node:fs';
import fc from 'fast-check';
import { expect, onTestFinished } from 'vitest';
import * as imgbuild from '../../../src/index.js';
import { ARCHS, ProjectFixture } from '../../support/project-fixture.js';
import { Folder } from '../../support/project.js';
import { startProxy, type ProxyRequest } from '../../support/proxy.js';
import { startRegistry } from '../../support/registry.js';
import { PASSING } from '../../support/release-fixture.js';
import { copyCheckout, inCheckout, overlap, type Command } from './overlap.js';

const date = (day: number) => `2026-01-0${day}`;
const jax = { flavor: 'jax' };

/** Images that prune knows as its own, and their records. */
export async function recordBuild(
  fixture: ProjectFixture,
  day: string,
  edition: string,
  stages = ['mealkit', 'final'],
) {
  for (const stage of stages as ('mealkit' | 'final')[]) {
    for (const arch of ARCHS) {
      const labels = { 'dev.imgbuild.flavor': 'jax', 'dev.imgbuild.stage': stage };
      const { ref } = await fixture.push({ arch, labels, layers: [`${stage} ${arch} ${edition}`] });
      fixture.record('jax', arch, { date: day, stage, ref });
    }
  }
}

/** Six nights of a flavor with a mealkit and a mirror. Nights 2 to 4 were promoted, 5 and 6 have passed, and 1 has expired. */
async function setUp(fixture: ProjectFixture): Promise<Record<string, Command<unknown>>> {
  const [staging, mealkit, ...final] = ['staging', 'mealkit', 'final', 'mirror'].map((name) => fixture.name(name));
  const settings = { repositories: { staging, mealkit, final }, retention: { dated: '30d', keepLast: 2 } };
  fixture.configure(settings, { base: {}, jax: { parent: 'base' } });
  const { folder } = fixture;
  folder.write({ 'flavors/jax.yaml': { parent: 'base', priority: 1000, untested: 'arm64', tests: PASSING } });
  for (const day of [1, 2, 3, 4, 5, 6]) {
    await recordBuild(fixture, date(day), `night ${day}`);
    if (day > 1) await inCheckout(folder, imgbuild.verify, jax)();
    await fixture.publish();
    if (day > 1 && day < 5) await inCheckout(folder, imgbuild.promote, jax)();
  }
  const publishing = async (day: number, edition: string) => {
    await recordBuild(fixture, date(day), edition);
    return inCheckout(copyCheckout(folder), imgbuild.publish, {});
  };
  return {
    'promote 5': inCheckout(copyCheckout(folder), imgbuild.promote, { ...jax, date: date(5) }),
    'promote 6': inCheckout(copyCheckout(folder), imgbuild.promote, { ...jax, date: date(6) }),
    'promote newest': inCheckout(copyCheckout(folder), imgbuild.promote, { ...jax, force: true, reason: 'urgent' }),
    rollback: inCheckout(copyCheckout(folder), imgbuild.rollback, jax),
    'rollback --moving': inCheckout(copyCheckout(folder), imgbuild.rollback, { ...jax, moving: true }),
    'rollback --to 2': inCheckout(copyCheckout(folder), imgbuild.rollback, { ...jax, to: date(2) }),
    prune: inCheckout(copyCheckout(folder), imgbuild.prune, { yes: true, date: '2026-06-01' }),
    'publish 7': await publishing(7, 'night 7'),
    'publish another 7': await publishing(7, 'another night 7'),
    'publish 1 again as 8': await publishing(8, 'night 1'),
    'publish 4 again as 9': await publishing(9, 'night 4'),
  };
}

async function readState(fixture: ProjectFixture, results: readonly any[]) {
  const tags: Record<string, string> = {};
  for (const repository of ['final', 'mirror', 'mealkit']) {
    for (const [tag, digest] of Object.entries(await fixture.wholeTags(repository)))
      if (!tag.startsWith('sha256-')) tags[`${repository}:${tag}`] = digest.slice(7, 15);
  }
  const { entries } = await inCheckout(fixture.folder, imgbuild.history, jax)();
  const history = entries.map(({ action, from, to, completed }) =>
    [action, from?.digest.slice(7, 15), to.digest.slice(7, 15), completed].join(' '),
  );
  return { tags, history, outcomes: results.map(({ outcome, ok }) => outcome ?? ok) };
}

/** Each pair is run in both serial orders, and then `holds` times with one request of the first command held. */
export async function checkRandomPairs(seed: number, pairs: number, holds: number): Promise<void> {
  const registry = await startRegistry();
  const fixture = new ProjectFixture(registry, await startProxy(registry.host));
  const { proxy } = fixture;
  onTestFinished(() => Promise.all([proxy.stop(), registry.stop(), fixture.folder.remove()]).then(() => {}));
  const commands = await setUp(fixture);
  const repositories = `${registry.dataDir}/docker/registry/v2/repositories/${fixture.path}`;
  using saved = new Folder();
  cpSync(repositories, saved.path, { recursive: true });
  const restore = () => {
    rmSync(repositories, { recursive: true });
    cpSync(saved.path, repositories, { recursive: true });
    proxy.clearLog();
  };

  const names = Object.keys(commands);
  const choice = fc.record({
    pair: fc.shuffledSubarray(names, { minLength: 2, maxLength: 2 }),
    places: fc.array(fc.nat(), { minLength: holds, maxLength: holds }),
  });
  for (const { pair, places } of fc.sample(fc.noBias(choice), { seed, numRuns: pairs })) {
    const [first, second] = pair.map((name) => commands[name]!) as [Command<unknown>, Command<unknown>];
    restore();
    const alone = await first();
    const requests = proxy.requests();
    const orders = [await readState(fixture, [alone, await second()])];
    restore();
    orders.push(await readState(fixture, [await second(), await first()].reverse()));

    for (const [round, place] of places.entries()) {
      // Most requests only read content, so two rounds in three choose among the writes of tags and the deletes.
      const isCritical = ({ isWrite, tag, method }: ProxyRequest) => (isWrite && !!tag) || method === 'DELETE';
      const isCandidate = round % 3 < 2 && requests.some(isCritical) ? isCritical : () => true;
      let left = place % requests.filter(isCandidate).length;
      let held = 'nothing';
      const isHeld = (request: ProxyRequest) => {
        if (isCandidate(request) && left-- === 0) held = `${request.method} ${request.url.pathname}`;
        return held !== 'nothing';
      };
      restore();
      const ended = await overlap(proxy, isHeld, first, second);
      const state = await readState(fixture, [ended.first, ended.second]);
      const nearest = orders.find((order) => expect.objectContaining(order).asymmetricMatch(state)) ?? orders[1];
      expect.soft(state, `seed ${seed}: "${pair[0]}" held at ${held} during "${pair[1]}"`).toEqual(nearest);
    }
  }
}
