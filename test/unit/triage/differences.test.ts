import { expect, test } from 'vitest';
import { comparePlatform } from '../../../src/inspect/differences.js';

test('a diff names the variables that changed, and shows no secret', () => {
  const side = (Env: string[]): any => ({
    pins: {},
    image: {
      platform: { os: 'linux', architecture: 'amd64' },
      entry: {},
      manifest: { descriptor: { size: 0 }, body: { layers: [] } },
      config: { config: { Env } },
    },
  });
  const { env } = comparePlatform(side(['HF_TOKEN=old']), side(['HF_TOKEN=new', 'INDEX=https://me:pw@pypi.test/x']));
  expect(env).toEqual([
    { name: 'HF_TOKEN', from: '***', to: '***' },
    { name: 'INDEX', to: 'https://pypi.test/x' },
  ]);
});
