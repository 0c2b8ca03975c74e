import { expect, it } from 'vitest';
import { parseRepository } from '../../../src/base/names/reference.js';
import { parseEcrHost } from '../../../src/adapters/ecr/host.js';
import { findLayerLimit } from '../../../src/release/write/layer-limits.js';

const account = '123456789012';

it.for([
  ['dkr.ecr.us-west-2.amazonaws.com', 'us-west-2', false],
  ['dkr.ecr-fips.us-gov-west-1.amazonaws.com', 'us-gov-west-1', true],
  ['dkr.ecr.cn-north-1.amazonaws.com.cn', 'cn-north-1', false],
  ['dkr-ecr.eu-west-1.on.aws', 'eu-west-1', false],
] as const)("knows an account's %s as ECR", ([rest, region, fips]) => {
  expect(parseEcrHost(`${account}.${rest}`, {})).toEqual({ account, region, fips });
});

it.for([
  `${account}.dkr.ecr.us-west-2.amazonaws.com.example.test`,
  `${account}.dkr.ecr.us-west-2.notamazonaws.com`,
  `x${account}.dkr.ecr.us-west-2.amazonaws.com`,
  '1234.dkr.ecr.us-west-2.amazonaws.com',
  'public.ecr.aws',
])('does not take %s for ECR', (host) => {
  expect(parseEcrHost(host, {})).toBeUndefined();
});

it('takes exactly the listed hosts for ECR', () => {
  const env = { IMGBUILD_ECR_HOSTS: 'a.test, B.test:5000', AWS_REGION: 'eu-west-1' };
  expect(parseEcrHost('b.test:5000', env)).toEqual({ region: 'eu-west-1', fips: false });
  expect(parseEcrHost('b.test', env)).toBeUndefined();
});

it("limits layers as the vendor does, unless the host's setting differs", () => {
  const limit = (host: string, hosts = {}) => findLayerLimit(parseRepository(`${host}/acme/jax`), hosts);
  expect(limit('ghcr.io')).toBe(10e9);
  expect(limit('ghcr.io', { 'ghcr.io': { maxLayerSize: 20e9 } })).toBe(20e9);
  expect(limit(`${account}.dkr.ecr.us-west-2.amazonaws.com`)).toBe(52_000 * 2 ** 20);
  expect(limit('registry.test')).toBe(Infinity);
});
