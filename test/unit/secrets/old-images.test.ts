import { expect, test } from 'vitest';
import { findExposures } from '../../../src/catalog/image-secrets.js';
import { loadProject } from '../../../src/config/project/load.js';
import { ProjectSecrets } from '../../../src/config/project/secrets.js';
import type { PlatformImage } from '../../../src/oci/image.js';
import { flavor, START, Subject } from '../fingerprint/subject.js';

test.each([
  ['RUN |3 P=x y U= T=an-earlier-token /bin/sh -c true # buildkit', 'arg T'],
  ['ARG U T=an-earlier-token P', 'arg T'],
  ['RUN |2 P=-i https://me:pa$$@host T= /bin/sh -c true', 'arg P'],
  ['RUN |1 URLREF_LIB=https://a-token@host/lib.git#1234 /bin/sh -c true', 'arg URLREF_LIB'],
  ['RUN /bin/sh -c pip install https://me:password@host/x.whl', 'history '],
  ['ADD https://bot:a-token@host/lib.git#1234 /lib # buildkit', 'history '],
  ['ENV COPIED=todays-token', 'arg T'],
  ['RUN |2 P=x T= /bin/sh -c T=something-else make', ''],
  ['RUN |1 T=not given /bin/sh -c true', ''],
  ['RUN |1 DATABASE=postgres://app:app@localhost /bin/sh -c true', ''],
  ['RUN /bin/sh -c git clone https://me:${TOKEN}@host/x ssh://git@host/y', ''],
])(
  'an unchecked image is judged by its history, also where the token has changed since: %s',
  async (step, expected) => {
    const args = { P: '${FLAGS:-}', T: '${MY_TOKEN:-not given}', DATABASE: 'postgres://app:app@localhost' };
    using subject = new Subject(START, flavor({ args, harmless: ['DATABASE'] }));
    const project = await loadProject(subject.file('imgbuild.yaml'), {});
    const image = { config: { history: [{ created_by: step }] } } as unknown as PlatformImage;
    const found = findExposures(
      image,
      new ProjectSecrets(project, { MY_TOKEN: 'todays-token' }),
      project.flavors.get('app'),
    );
    expect(found.map(({ kind, name }) => `${kind} ${name}`).join()).toBe(expected);
  },
);
