import { expect } from 'vitest';
import { imgbuild, type RunOptions } from './cli.js';
import { baseImage } from './family.js';
import type { Folder } from './project.js';

/** Jenkins names a second workspace `job@2`. buildx reads all three characters as separators somewhere. */
export const ODD_FOLDER = 'job@2/a:b, c';

const FILES = {
  'imgbuild.yaml': { arch: ['amd64', 'arm64'], build: { network: 'host' } },
  'flavors/base.yaml': { image: '${BASE_IMAGE}' },
  'dockerfiles/base.Dockerfile': 'ARG BASE_IMAGE\nFROM ${BASE_IMAGE}\nRUN uname -m >/base\n',
  'flavors/app.yaml': { parent: 'base', artifacts: ['wheels'] },
  'dockerfiles/app.Dockerfile': `ARG BASE_IMAGE
FROM \${BASE_IMAGE} AS mealkit
RUN mkdir /dist && cp /base /dist/app.whl
FROM scratch AS wheels
COPY --from=mealkit /dist /
FROM mealkit AS final
RUN cp /dist/app.whl /installed
`,
};

/** Builds a child, its mealkit and an artifact into the on-disk store, from a path that is hard on buildx. */
export async function buildOnDisk(folder: Folder, env: RunOptions['env']): Promise<any> {
  folder.write(Object.fromEntries(Object.entries(FILES).map(([name, content]) => [`${ODD_FOLDER}/${name}`, content])));
  const options = { cwd: folder.file(ODD_FOLDER), env: { BASE_IMAGE: baseImage(), ...env } };
  const built = await imgbuild(['flavor', 'app', '--json'], options);
  expect(built.code, built.stderr).toBe(0);
  for (const command of [['artifact', 'pull', 'app'], ['publish']]) {
    const { code, stderr } = await imgbuild(command, options);
    expect(code, stderr).toBe(0);
  }
  const wheels = ['amd64', 'arm64'].map((arch) => folder.read(`${ODD_FOLDER}/artifacts/${arch}/app.whl`));
  expect(wheels).toEqual(['x86_64\n', 'aarch64\n']);
  return built.json;
}
