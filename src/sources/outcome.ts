import type { BumpedSource } from '../config/sources/manifest-edit.js';
import type { NamedWork } from '../run/status.js';
import type { Landing } from './land.js';

/** A source whose commit stayed has not moved, even though its patches may have changed. */
export function describeBump({ status, from, to }: BumpedSource): string {
  return status === 'moved' && from === to ? 'patches changed' : status;
}

export function listBumpWork(sources: readonly BumpedSource[]): NamedWork[] {
  return sources.map(({ name, status, reason }) => {
    return { kind: 'bump', name, reason, status: status === 'failed' ? status : 'passed' };
  });
}

export function listLandingWork(landing: Landing | undefined): NamedWork[] {
  if (!landing) return [];
  const { status, pullRequest, reasons } = landing;
  const own = ({ landed: 'passed', skipped: 'skipped', proposed: 'failed', refused: 'refused' } as const)[status];
  const reason = pullRequest ? `they wait in ${pullRequest.url}` : reasons.join('; ');
  return [{ kind: 'land', name: 'the pins', status: own, reason }];
}
