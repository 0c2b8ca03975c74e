import assert from 'node:assert/strict';
import { pushBase, repositoriesAt } from '../../test/support/family.js';
import { withStatus, type Files } from '../../test/support/project.js';
import { startRegistry } from '../../test/support/registry.js';
import { listed, timeRatio, type Job } from './figures.js';
import { heldFolder, hold } from './holdings.js';
import { compete, imgbuildCommand, measure } from './measure.js';

const FLAVORS = 200;
const FILES_A_FLAVOR = 250;
const FILE_BYTES = 1024;
const STARTS_A_ROUND = 10;

export const planJob: Job = async (rounds = 3) => {
  const { host } = hold(await startRegistry());
  const image = await pushBase(host);
  const project = heldFolder({ 'imgbuild.yaml': { repositories: repositoriesAt(host) } });
  for (let index = 0; index < FLAVORS; index++) project.write(flavorFiles(index, image));
  const { plan } = await compete(rounds, {
    imgbuild: async () => {
      const sample = await measure(imgbuildCommand('plan', '--all', '--json'), { cwd: project.path });
      assert.equal(withStatus(JSON.parse(sample.stdout), 'build').length, FLAVORS * 4);
      return { plan: sample };
    },
  });
  const { seconds, megabytes = NaN } = plan.imgbuild!;
  return [
    { title: 'Plan 200 flavors, 50,000 files', value: seconds, unit: 's', atMost: 5 },
    { title: 'Its memory', value: megabytes, unit: 'MB', atMost: 300 },
  ];
};

export const startJob: Job = async (rounds = 3) => {
  const { start } = await compete(rounds * STARTS_A_ROUND, {
    imgbuild: async () => {
      const sample = await measure(imgbuildCommand('--version'));
      assert.match(sample.stdout, /^\d+\.\d+\.\d+/);
      return { start: sample };
    },
    '`node -e 0`': async () => ({ start: await measure([process.execPath, '-e', '0']) }),
  });
  return [{ title: '`--version`', basis: listed(start), value: timeRatio(start), unit: 'times as long', atMost: 1.3 }];
};

/** Every flavor is a root, so that no fingerprint can be put off until a parent is built. */
function flavorFiles(index: number, image: string): Files {
  const name = `flavor-${index}`;
  const copied = index % 20 === 0 ? '.' : name;
  const files: Files = {
    [`flavors/${name}.yaml`]: { image },
    [`dockerfiles/${name}.Dockerfile`]: [
      ...['ARG BASE_IMAGE', 'FROM ${BASE_IMAGE} AS mealkit', `COPY ${copied} /kits/`],
      ...['FROM mealkit AS final', 'RUN ls /kits >/installed'],
    ].join('\n'),
  };
  for (let file = 0; file < FILES_A_FLAVOR; file++) {
    files[`dockerfiles/${name}/${file % 10}/${file}.py`] = `# ${name} ${file}`.padEnd(FILE_BYTES);
  }
  return files;
}
