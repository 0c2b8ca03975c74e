import assert from 'node:assert/strict';
import { allFinished } from '../../src/base/collections.js';
import { run } from '../../test/support/cli.js';
import { JAX_SHAPE } from '../../test/support/family.js';
import { startProxy, type Proxy } from '../../test/support/proxy.js';
import { startRegistry } from '../../test/support/registry.js';
import { repeatShape, type Shape } from './family.js';
import { listed, timeRatio, type Job } from './figures.js';
import { heldFolder, hold } from './holdings.js';
import { compete, persist, secondsOf, type Sample } from './measure.js';
import { checkPublished, DATE, stageFamily, type Release, type StagedFamily } from './staged-family.js';

const LATENCY = { requestMs: 40, connectionMs: 80 };

interface Scene extends StagedFamily {
  /** The registry without the latency. */
  host: string;
  proxy: Proxy;
}

/** Publishes the whole family under `target`, which is `<host>/<name>`. */
type Publisher = (scene: Scene, target: string) => Promise<unknown>;

const imgbuild: Publisher = ({ project }, target) => project.json(['publish', '--date', DATE], 0, { TARGET: target });

const crane = peer(({ sources, tags: [fixed, moving] }, repository) => [
  ['crane', 'index', 'append', ...sources.flatMap((source) => ['-m', source]), '-t', `${repository}:${fixed}`],
  ['crane', 'tag', `${repository}:${fixed}`, moving!],
]);

const imagetools = peer(({ sources, tags }, repository) => [
  ['docker-buildx', 'imagetools', 'create', ...tags.flatMap((tag) => ['-t', `${repository}:${tag}`]), ...sources],
]);

// Rounds differ by a tenth, whoever publishes.
export const publishJob: Job = async (rounds = 9) => {
  const scene = await setScene(JAX_SHAPE);
  const twice = (name: string, publisher: Publisher) => async (round: number) => {
    const first = await timePublish(scene, publisher, `${name}-${round}`);
    const again = await timePublish(scene, publisher, `${name}-${round}`);
    const writes = scene.proxy.requests().filter(({ method }) => !['GET', 'HEAD'].includes(method));
    if (publisher === imgbuild) assert.equal(writes.length, 0, 'the rerun wrote something');
    return { first, again };
  };
  const { first, again } = await compete(rounds, {
    imgbuild: twice('imgbuild', imgbuild),
    crane: twice('crane', crane),
    imagetools: twice('imagetools', imagetools),
  });
  const [unit, requests] = ['times as fast', first.imgbuild!.requests!];
  return [
    { title: 'Publish the family', basis: listed(first), value: 1 / timeRatio(first), unit, atLeast: 1.9 },
    { title: 'Its requests', basis: listed(first, 'requests'), value: requests, unit: 'requests', atMost: 900 },
    { title: 'Publish it again, unchanged', basis: listed(again), value: 1 / timeRatio(again), unit, atLeast: 1.2 },
  ];
};

export const scaleJob: Job = async (rounds = 1) => {
  const contender = (scene: Scene) => async (round: number) => ({
    first: await timePublish(scene, imgbuild, `round-${round}`),
  });
  const { first } = await compete(rounds, {
    '11 flavors': contender(await setScene(JAX_SHAPE)),
    '110 flavors': contender(await setScene(repeatShape(JAX_SHAPE, 10))),
  });
  const value = first['110 flavors']!.seconds / first['11 flavors']!.seconds;
  return [{ title: 'Publish ten times the flavors', basis: listed(first), value, unit: 'times as long', atMost: 11 }];
};

async function setScene(shape: Shape): Promise<Scene> {
  const { host } = hold(await startRegistry());
  const proxy = hold(await startProxy(host, { latency: LATENCY }));
  return { host, proxy, ...(await stageFamily(shape, host, proxy.host)) };
}

async function timePublish(scene: Scene, publisher: Publisher, name: string): Promise<Sample> {
  const { host, proxy, releases } = scene;
  proxy.clearLog();
  const seconds = await secondsOf(() => publisher(scene, `${proxy.host}/${name}`));
  await checkPublished(releases, `${host}/${name}`);
  return { seconds, requests: proxy.requests().length };
}

/** Starts all releases at once, as a CI matrix does. */
function peer(commandsOf: (release: Release, repository: string) => string[][]): Publisher {
  return ({ releases }, target) => {
    const env = { DOCKER_CONFIG: heldFolder().path };
    return allFinished(
      releases.map(async (release) => {
        for (const [program, ...args] of commandsOf(release, `${target}/${release.stage}`)) {
          await persist(() => run(program!, args, { env }));
        }
      }),
    );
  };
}
