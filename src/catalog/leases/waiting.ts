import { ImgbuildError } from '../../base/errors.js';
import type { RunContext } from '../../base/events.js';
import { pause } from '../../oci/pause.js';
import type { LeaseTiming } from './lease.js';

/** Waits until `findHolder` names no command. It says once what it waits for. */
export async function waitForTurn(
  findHolder: () => Promise<string | undefined>,
  patienceMs: number,
  { pollMs }: LeaseTiming,
  { emit, signal }: RunContext,
): Promise<void> {
  const deadline = performance.now() + patienceMs;
  for (let round = 0, holder; (holder = await findHolder()) !== undefined; round++) {
    if (performance.now() > deadline) {
      throw new ImgbuildError('refused', 'lease-held', `a ${holder} is still running, so this command did not start`, {
        hint: `Run it again when the ${holder} has ended.`,
      });
    }
    if (round === 0) emit({ type: 'notice', message: `waiting for a running ${holder} to end` });
    await pause(Math.min(pollMs, 50 * 2 ** round), signal);
  }
}
