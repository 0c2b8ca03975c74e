import { expect, test } from 'vitest';
import { Folder } from '../../support/project.js';

test('a flavor that cannot be tested fails the run, which still reports', async () => {
  using project = new Folder({
    'imgbuild.yaml': { arch: 'amd64' },
    'flavors/app.yaml': { image: 'scratch', tests: { unit: { host: ['true'] } } },
    'dockerfiles/app.Dockerfile': 'FROM scratch\nCOPY app.Dockerfile /\n',
  });
  await project.json('plan --mock --out lock.json');
  const { troubles, report } = await project.json('run --lock lock.json --only verify,report', 1);
  expect([troubles[0], report.ok]).toEqual([expect.stringContaining('no recorded build of app'), false]);
});
