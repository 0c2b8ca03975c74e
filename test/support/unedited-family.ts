import { expect } from 'vitest';
import { call } from './in-process.js';
import { withStatus, type Files, type Folder } from './project.js';

/** Nothing listens here, so any look-up of these names fails. */
const CLOSED = '127.0.0.1:9';

/** Dockerfiles that know nothing of imgbuild. `app` is a variant of amd64, on a plain parent and a plain sibling. */
export function uneditedFamily(base: string, settings: object = {}): Files {
  const mirror = base.startsWith('oci:') ? base.replace('oci:', 'oci-layout://') : `docker-image://${base}`;
  const contexts = { [`${CLOSED}/os:1`]: mirror, [`${CLOSED}/unused`]: `docker-image://${CLOSED}/absent` };
  return {
    'imgbuild.yaml': { arch: ['amd64'], build: { network: 'host' }, ...settings },
    'flavors/os.yaml': { target: 'slim', contexts },
    'dockerfiles/os.Dockerfile': `ARG BASE_IMAGE=${CLOSED}/os:1
FROM $BASE_IMAGE AS slim
RUN echo slim >/os
FROM ${CLOSED}/unused
`,
    'flavors/tools.yaml': {},
    'dockerfiles/tools.Dockerfile': 'FROM scratch\nCOPY tool.txt /\n',
    'dockerfiles/tool.txt': 'one\n',
    'flavors/app.yaml': {
      parent: 'os',
      arch: ['amd64/v3'],
      artifacts: ['files'],
      contexts: { [`${CLOSED}/os:2`]: 'parent', [`${CLOSED}/tools:latest`]: 'flavor:tools' },
    },
    'dockerfiles/app.Dockerfile': `FROM ${CLOSED}/os:2 AS mealkit
RUN cp /os /kit
FROM mealkit AS final
COPY --from=${CLOSED}/tools /tool.txt /
ARG TARGETVARIANT
RUN echo $(cat /kit /tool.txt) $TARGETVARIANT >/made
FROM scratch AS files
COPY --from=final /made /
`,
  };
}

export async function buildUnedited(project: Folder): Promise<void> {
  expect(withStatus(await call(project, 'flavor app'), 'built')).toEqual([
    'app final amd64/v3',
    'app mealkit amd64/v3',
    'os final amd64',
    'tools final amd64',
  ]);
  await call(project, 'artifact pull app --arch amd64/v3 --out out');
  expect(project.read('out/made')).toBe('slim one v3\n');
}
