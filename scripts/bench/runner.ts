import { rm, symlink } from 'node:fs/promises';
import { join } from 'node:path';
import { run } from '../../test/support/cli.js';
import { startEngine, type Engine } from '../../test/support/engine.js';
import { hold } from './holdings.js';

export const BAKE = ['docker', 'buildx', 'bake', '--progress=plain', '--allow=network.host'];

/** An empty engine, as a CI runner has, with a buildx that is new enough for `BAKE`. */
export async function startRunner(): Promise<Engine> {
  const engine = hold(await startEngine());
  const plugin = join(engine.env.DOCKER_CONFIG, 'cli-plugins/docker-buildx');
  await rm(plugin);
  await symlink(await run('sh', ['-c', 'command -v docker-buildx']), plugin);
  return engine;
}
