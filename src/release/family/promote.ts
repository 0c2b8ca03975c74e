import { describeNoSuites } from '../../config/project/graph.js';
import type { Run } from '../../run/run.js';
import { requireDate, selectSeveral, type SeveralFlavors } from '../../run/several.js';
import { promoteFlavor, type PromoteOptions } from '../promote/promote.js';
import type { TransitionResult } from '../promote/promotions.js';
import { forEachFlavor, type SeveralResult } from './each-flavor.js';

export type PromoteSeveralOptions = Omit<PromoteOptions, 'flavor'> & SeveralFlavors;

export function promoteSeveral(run: Run, options: PromoteSeveralOptions): Promise<SeveralResult<TransitionResult>> {
  const selected = selectSeveral(run.project, options);
  requireDate('--image', options.image);
  return forEachFlavor(run, selected, {
    whySkip: (flavor) =>
      flavor.tests.length === 0 ? { code: 'no-suites', reason: describeNoSuites(flavor).message } : undefined,
    work: ({ name }) => promoteFlavor(run, { ...options, flavor: name }),
  });
}
