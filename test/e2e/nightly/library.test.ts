import { expect, test } from 'vitest';
import { ROOT, start } from '../../support/cli.js';
import { baseImage, familyFiles } from '../../support/family.js';
import { Folder } from '../../support/project.js';

test('the library reports through events, tests an image while others still build, obeys its signal, and prints nothing', async () => {
  const shape = { quick: {}, slow: {} };
  using project = new Folder({
    ...familyFiles(shape, baseImage(), { arch: 'amd64' }),
    'flavors/quick.yaml': { image: baseImage(), tests: { unit: { host: ['echo', 'tested'] } } },
    'dockerfiles/slow.Dockerfile': 'ARG BASE_IMAGE\nFROM ${BASE_IMAGE}\nRUN sleep 200\n',
    'use.mjs': `import { writeFileSync } from 'node:fs';
      import { ImgbuildError, plan, run } from ${JSON.stringify(`${ROOT}dist/index.js`)};
      const stop = new AbortController();
      const events = [];
      const onEvent = (event) => {
        events.push(event);
        if (event.type === 'task-end' && event.task === 'quick unit amd64') stop.abort(new Error('enough'));
      };
      const aborted = await run({ signal: stop.signal, onEvent }).catch((error) => error.message);
      const mistake = await plan({ flavors: ['quik'] }).catch((error) => error instanceof ImgbuildError && error.code);
      writeFileSync('seen.json', JSON.stringify({ aborted, mistake, events }));`,
  });
  expect(await start(process.execPath, ['use.mjs'], { cwd: project.path }).finished).toEqual({
    code: 0,
    stdout: '',
    stderr: '',
  });
  const { aborted, mistake, events } = JSON.parse(project.read('seen.json'));
  expect([aborted, mistake]).toEqual(['enough', 'unknown-flavor']);
  expect(events).toContainEqual({ type: 'task-output', task: 'quick unit amd64', line: 'tested' });
  expect(events.filter(({ task }: any) => task === 'slow final amd64').map(({ type }: any) => type)).not.toContain(
    'task-end',
  );
});

test('outside a project, commands use the bundled family, say so, and never edit it', async () => {
  using folder = new Folder();
  const { stdout, stderr } = await folder.imgbuild('graph');
  expect([stdout, stderr]).toEqual([
    expect.stringMatching(/upstream-t5x[^]*└─ t5x/),
    expect.stringContaining('bundled JAX family'),
  ]);
  expect((await folder.json('bump', 2)).error.code).toBe('bundled-family');
  await folder.json('init --template jax');
  expect(await folder.imgbuild('graph')).toEqual({ code: 0, stdout, stderr: '' });
});
