import { rmSync } from 'node:fs';
import { expect } from 'vitest';
import { startImgbuild } from '../../support/cli.js';
import type { ProjectFixture } from '../../support/project-fixture.js';
import { DAY1, DAY2, DAY3, PASSING, ReleaseFixture, withMirror } from '../../support/release-fixture.js';

type Command = 'promote' | 'rollback' | 'promote --to stable';

async function prepare(fixture: ProjectFixture, command: Command): Promise<ReleaseFixture> {
  const isChannel = command === 'promote --to stable';
  const channels = { stable: { tags: ['{{flavor}}', '{{flavor}}-{{date}}'], repositories: fixture.name('customer') } };
  const releases = new ReleaseFixture(withMirror(fixture, isChannel ? { channels } : {}), PASSING, {
    untested: 'arm64',
  });
  await releases.verifiedRelease(DAY1);
  if (isChannel) await perform(releases, command);
  await releases.verifiedRelease(DAY2);
  if (isChannel) return releases;
  await releases.release(DAY3);
  await releases.verify();
  if (command === 'rollback') await releases.promote();
  return releases;
}

function perform(releases: ReleaseFixture, command: Command) {
  return command === 'promote --to stable' ? releases.promote({ to: 'stable' }) : releases[command]();
}

async function stateOf(releases: ReleaseFixture, command: Command) {
  const channel = command === 'promote --to stable' ? 'stable' : undefined;
  const { entries } = await releases.history({ channel });
  const tags = [];
  for (const repository of ['final', channel ? 'customer' : 'mirror']) {
    // Verdicts differ from run to run, and so do the lists of them.
    tags.push(
      Object.entries(await releases.fixture.wholeTags(repository))
        .map(([tag, digest]) => (tag.startsWith('sha256-') ? tag : `${tag} ${digest}`))
        .sort(),
    );
  }
  return { tags, history: entries.map(({ action, from, to, completed }) => ({ action, from, to, completed })) };
}

/** Kills the command after each chosen write, counted from 1, runs it again, and compares with an undisturbed run. */
export async function checkKilledCommand(
  newFixture: () => Promise<ProjectFixture>,
  command: Command,
  choosePoints: (writes: number) => number[],
): Promise<void> {
  const reference = await prepare(await newFixture(), command);
  const writes = await reference.fixture.writesOf(() => perform(reference, command));
  const expected = await stateOf(reference, command);
  expect(writes.length).toBeGreaterThan(6);

  for (const last of choosePoints(writes.length)) {
    const releases = await prepare(await newFixture(), command);
    const { child, finished } = startImgbuild([...command.split(' '), 'jax'], {
      cwd: releases.fixture.folder.path,
      env: releases.fixture.folder.env,
    });
    let seen = 0;
    releases.fixture.proxy.configure({
      after: ({ isWrite }) => void (isWrite && ++seen === last && child.kill('SIGKILL')),
    });
    expect((await finished).code, `after write ${last}`).toBeNull();
    // Between the intent and the completion, any machine can finish it.
    if (last < writes.length) rmSync(releases.fixture.folder.file('.imgbuild'), { recursive: true });
    expect((await perform(releases, command)).outcome).toBe('done');
    expect(await stateOf(releases, command), `after write ${last}: ${writes[last - 1]}`).toEqual(expected);
  }
}
