import { expect, onTestFinished, test, vi } from 'vitest';
import { Registries } from '../../../src/adapters/registries.js';
import { runContext } from '../../../src/base/events.js';
import { CommandLeases } from '../../../src/catalog/leases/command-leases.js';
import { formatLeaseTag, PRUNE_TAG, readLease, writeLease } from '../../../src/catalog/leases/lease.js';
import { describeHolder, mayBeHeld } from '../../../src/catalog/leases/liveness.js';
import { withPruneLease } from '../../../src/catalog/leases/prune-lease.js';
import { Staging } from '../../../src/catalog/staging.js';
import { packArtifact } from '../../../src/oci/artifact.js';
import { Folder } from '../../support/project.js';

const QUICK = { renewMs: 60_000, staleMs: 100, pollMs: 10 };
const elsewhere = (command: string) => ({ ...describeHolder(command, 0)!, machine: 'another' });

function setUp() {
  const folder = new Folder();
  const notices: string[] = [];
  const context = runContext({ onEvent: (event) => event.type === 'notice' && notices.push(event.message) });
  const registries = new Registries(context, {});
  const repository = { kind: 'layout', path: folder.file('staging') } as const;
  const staging = new Staging(registries, repository, repository);
  const leases = new CommandLeases(registries, context, true, QUICK);
  onTestFinished(async () => {
    vi.restoreAllMocks();
    await leases.release();
    registries.close();
    folder.remove();
  });
  return { context, notices, staging, store: staging.own, leases };
}

test.for([
  ['has ended', undefined, false],
  ['is of this process', describeHolder('build', 0), true],
  ['is of another machine', elsewhere('build'), true],
  ['expired long ago', { ...elsewhere('build'), expires: '2020-01-01T00:00:00Z' }, false],
] as const)('a lease that %s', ([, holder, expected]) => {
  expect(mayBeHeld({ holder })).toBe(expected);
});

test('prune outwaits a command that was killed on another machine, even if its clock was ahead', async () => {
  const { context, notices, store } = setUp();
  const holder = { ...elsewhere('build'), expires: '2999-01-01T00:00:00Z' };
  await writeLease(store, formatLeaseTag(3), { id: 'killed', holder });
  const during = await withPruneLease([store], context, () => readLease(store, PRUNE_TAG), QUICK);
  expect([during?.holder?.command, notices]).toEqual(['prune', ['waiting for a running build to end']]);
  expect((await readLease(store, PRUNE_TAG))?.holder).toBeUndefined();
});

test('a command outwaits a prune that was killed on another machine', async () => {
  const { notices, staging, store, leases } = setUp();
  await writeLease(store, PRUNE_TAG, { id: 'killed', holder: elsewhere('prune') });
  expect([await leases.hold(staging, 'build'), notices]).toEqual([true, ['waiting for a running prune to end']]);
});

test('prune gives up on a command that keeps renewing its lease', async () => {
  const { context, store } = setUp();
  let renewals = 0;
  const listTags = store.listTags.bind(store);
  vi.spyOn(store, 'listTags').mockImplementation(async () => {
    await writeLease(store, formatLeaseTag(0), { id: 'running', holder: describeHolder('build', renewals++) });
    return listTags();
  });
  const work = vi.fn();
  await expect(withPruneLease([store], context, work, { ...QUICK, renewMs: 10 })).rejects.toMatchObject({
    kind: 'refused',
    code: 'lease-held',
  });
  expect(work).not.toHaveBeenCalled();
});

test('prune stops once another has taken its lease', async () => {
  const { context, store } = setUp();
  const work = async (confirm: () => Promise<void>) => {
    await writeLease(store, PRUNE_TAG, { id: 'other', holder: elsewhere('prune') });
    await confirm();
  };
  await expect(withPruneLease([store], context, work, { ...QUICK, staleMs: 60_000 })).rejects.toMatchObject({
    code: 'lease-lost',
  });
  expect((await readLease(store, PRUNE_TAG))?.id).toBe('other');
});

test('a command whose lease lapsed goes on, unless a prune ran meanwhile', async () => {
  const { staging, store, leases } = setUp();
  await leases.hold(staging, 'publish');
  vi.spyOn(Date, 'now').mockReturnValue(Date.now() + 120_000);
  await leases.confirm(staging);
  await writeLease(store, PRUNE_TAG, { id: 'ended' });
  await expect(leases.confirm(staging)).rejects.toMatchObject({ code: 'lease-lost' });
});

test('a lease of a later version is not taken for a free one', async () => {
  const { staging, store, leases } = setUp();
  const annotations = { 'dev.imgbuild.lease': '{"version":2}' };
  const artifactType = 'application/vnd.imgbuild.lease.v2';
  await store.putManifest(await packArtifact(store, { artifactType, layers: [], annotations }), { tag: PRUNE_TAG });
  await expect(leases.hold(staging, 'build')).rejects.toMatchObject({ code: 'newer-format' });
});
