import { mkdirSync, symlinkSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { run } from '../support/cli.js';
import { startEngine, type Engine } from '../support/engine.js';
import { buildOnDisk } from '../support/on-disk-family.js';
import { Folder } from '../support/project.js';

describe.each(['containerd', 'classic'])('on the %s image store', (imageStore) => {
  let engine: Engine;
  beforeAll(async () => void (engine = await startEngine({ classic: imageStore === 'classic' })));
  afterAll(() => engine.stop());

  // 0.33.0 cannot read an OCI layout that is named by digest alone.
  test.each(['docker-buildx', 'docker-buildx-0.33.0'])('%s builds a family on disk', async (program) => {
    using folder = new Folder();
    mkdirSync(folder.file('client/cli-plugins'), { recursive: true });
    symlinkSync(await run('sh', ['-c', `command -v ${program}`]), folder.file('client/cli-plugins/docker-buildx'));
    const env = { ...engine.env, DOCKER_CONFIG: folder.file('client') };
    // conda-forge's builds report no version.
    const plugins = await run('docker', ['info', '--format={{range .ClientInfo.Plugins}}{{.Path}} {{end}}'], { env });
    expect(plugins).toContain(folder.file('client/cli-plugins/docker-buildx'));
    await buildOnDisk(folder, env);
  });
});
