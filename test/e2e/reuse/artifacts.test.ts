import { existsSync, statSync } from 'node:fs';
import { expect, test } from 'vitest';
import { call } from '../../support/in-process.js';
import { Folder } from '../../support/project.js';
import { appFiles, START, useRegistry, withoutDocker } from './fixtures.js';

const servers = useRegistry();
const DOCKERFILE = `${START} AS mealkit
ARG TARGETARCH
COPY <<EOF /dist/app.whl
for $TARGETARCH
EOF
COPY tool /dist/bin/
FROM scratch AS wheels
COPY --from=mealkit /dist /
FROM mealkit AS final
COPY app.txt /
`;
const statusesOf = ({ artifacts }: any) => artifacts.map(({ status }: any) => status);

test('a stage’s files are exported once an architecture, reused, and pulled on a machine with no engine', async () => {
  const files = {
    ...appFiles(`${servers.registry.host}/wheels`, { artifacts: ['wheels'] }, { arch: ['amd64', 'arm64'] }),
    'dockerfiles/app.Dockerfile': DOCKERFILE,
    'dockerfiles/tool': '#!/bin/sh\n',
  };
  using project = new Folder(files);
  using other = new Folder(files);
  using machine = withoutDocker();
  other.env = machine.env;
  expect(statusesOf(await call(project, 'flavor app'))).toEqual(['built', 'built']);
  expect(statusesOf(await call(other, 'flavor app'))).toEqual(['reused', 'reused']);

  other.write({ 'dockerfiles/app.txt': 'only the final image reads this' });
  await call(other, 'artifact pull app');
  await call(other, 'artifact pull app --arch arm64 --out one');
  const wheels = ['artifacts/amd64', 'artifacts/arm64', 'one'].map((folder) => other.read(`${folder}/app.whl`));
  expect(wheels).toEqual(['for amd64\n', 'for arm64\n', 'for arm64\n']);
  expect(['one/bin/tool', 'one/app.whl'].map((file) => statSync(other.file(file)).mode & 0o100)).toEqual([0o100, 0]);

  other.write({ 'dockerfiles/tool': '#!/bin/bash\n' });
  const stale = await other.imgbuild('artifact pull app --out stale');
  expect(stale).toMatchObject({ code: 1, stderr: expect.stringContaining('imgbuild flavor app') });
  expect(existsSync(other.file('stale'))).toBe(false);
  expect(machine.read('calls')).toBe('');
});

test('an artifact with no files fails alone, and says what to do', async () => {
  using project = new Folder(appFiles('oci:store', { artifacts: ['wheels'] }));
  project.write({ 'dockerfiles/app.Dockerfile': 'FROM scratch AS wheels\nFROM scratch\nCOPY app.txt /\n' });
  expect(await project.json('flavor app', 1)).toMatchObject({
    images: [{ status: 'built' }],
    artifacts: [{ status: 'failed', reason: expect.stringContaining('holds 0 files') }],
  });
  const typo = await project.imgbuild('artifact pull app --name wheel');
  expect(typo).toMatchObject({ code: 2, stderr: expect.stringContaining('wheels') });
});
