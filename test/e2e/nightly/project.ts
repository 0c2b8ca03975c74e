import type { Files } from '../../support/project.js';
import { Repo } from '../../support/git.js';

export const DATE = '2026-01-05';
export const NIGHTLY = `run --publish --date ${DATE}`;

/** A flavor whose image holds only the file `dockerfiles/NAME.txt`, so that it builds at once. */
export function flavor(name: string, keys: object = {}, lines = ''): Files {
  return {
    [`flavors/${name}.yaml`]: 'parent' in keys ? keys : { image: 'scratch', ...keys },
    [`dockerfiles/${name}.Dockerfile`]: `ARG BASE_IMAGE\nFROM \${BASE_IMAGE}\nCOPY ${name}.txt /\n${lines}`,
    [`dockerfiles/${name}.txt`]: 'one',
  };
}

/** A committed project for one architecture, with the on-disk store. */
export function newProject(files: Files): Repo {
  return new Repo({ 'imgbuild.yaml': { arch: 'amd64' }, ...files });
}

/** The flavor `app`, whose image records the commit of its one source. */
export function followingUpstream(upstream: Repo, keys: object = {}): Files {
  const pin = upstream.git('rev-parse', 'HEAD');
  return {
    'manifest.yaml': { lib: { url: upstream.path, tracking_ref: 'main', latest_verified_commit: pin } },
    ...flavor('app', { sources: 'lib', ...keys }, 'ARG URLREF_LIB\nENV LIB=${URLREF_LIB}\n'),
  };
}
