import { unique } from '../base/collections.js';
import { ImgbuildError } from '../base/errors.js';
import type { Store } from '../oci/store.js';
import { writable, type Workspace } from '../run/workspace.js';

/** The staging that this run writes. */
export function ownStaging(workspace: Workspace): Store {
  return workspace.stores.open(writable(workspace, workspace.project.staging));
}

/** The real one, and for a mock run also its own. */
export function readableStaging(workspace: Workspace): Store[] {
  return unique([workspace.stores.open(workspace.project.staging), ownStaging(workspace)]);
}

/** The answers of the readable stores, the real one's first. A mock run may well have no access to that one. */
export async function askEachStaging<T>(
  workspace: Workspace,
  ask: (store: Store) => Promise<T | undefined>,
): Promise<T[]> {
  const answers = await Promise.all(
    readableStaging(workspace).map((store) =>
      ask(store).catch((error: unknown) => {
        if (store === ownStaging(workspace) || !(error instanceof ImgbuildError) || error.code !== 'unauthorized')
          throw error;
        return undefined;
      }),
    ),
  );
  return answers.filter((answer) => answer !== undefined);
}
