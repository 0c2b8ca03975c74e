import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { familyFiles } from '../../support/family.js';
import { Folder } from '../../support/project.js';

test("doctor warns of a project that Docker's snap cannot read", async () => {
  using project = new Folder({ ...familyFiles({ base: {} }, 'scratch'), 'bin/docker': '#!/bin/sh\nexit 1\n' });
  const info = {
    ServerVersion: '28.1.1',
    Architecture: 'x86_64',
    DockerRootDir: '/var/snap/docker/common/var-lib-docker',
  };
  const engine = createServer((_, response) => response.end(JSON.stringify(info))).listen(project.file('socket'));
  onTestFinished(() => void engine.close());
  await once(engine, 'listening');
  project.env = { DOCKER_HOST: `unix://${project.file('socket')}`, PATH: `${project.file('bin')}:${process.env.PATH}` };

  const statusWith = async (home: string) =>
    (await project.json('doctor', 1, { HOME: project.file(home) })).checks.find(({ name }: any) => name === 'snap')
      .status;
  // In a project that is the home folder itself, .imgbuild is one of its hidden entries.
  expect(await Promise.all(['..', 'bin', '.'].map(statusWith))).toEqual(['ok', 'warning', 'warning']);
});
