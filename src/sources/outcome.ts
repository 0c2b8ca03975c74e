import type { Flavor } from '../config/project/project.js';
import type { BumpedSource } from '../config/sources/manifest-edit.js';
import type { NamedWork } from '../run/status.js';
import type { Landing } from './land.js';

/** A source whose commit stayed has not moved, even though its patches may have changed. */
export function describeBump({ status, from, to }: BumpedSource): string {
  return status === 'moved' && from === to ? 'patches changed' : status;
}

/** In a run of these flavors, a source that only experimental ones use is experimental too. */
export function listBumpWork(sources: readonly BumpedSource[], flavors: readonly Flavor[] = []): NamedWork[] {
  return sources.map(({ name, status, reason }) => {
    const users = flavors.filter((flavor) => flavor.sources.some((source) => source.name === name));
    const experimental = users.length > 0 && users.every((flavor) => flavor.experimental);
    return { kind: 'bump', name, reason, experimental, status: status === 'failed' ? status : 'passed' };
  });
}

export function listLandingWork(landing: Landing | undefined): NamedWork[] {
  if (!landing) return [];
  const { status, pullRequest, reasons } = landing;
  const own = ({ landed: 'passed', skipped: 'skipped', proposed: 'failed', refused: 'refused' } as const)[status];
  const reason = pullRequest ? `they wait in ${pullRequest.url}` : reasons.join('; ');
  return [{ kind: 'land', name: 'the pins', status: own, reason }];
}
