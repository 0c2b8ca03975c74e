import type { Source } from '../../config/sources/manifest.js';
import type { Override } from '../../config/sources/overrides.js';
import { freezePatches, patchFileName, readFrozen } from './patches.js';
import { pinnedPatch, pinSource, type Pin } from '../../config/sources/pins.js';
import type { Upstreams } from './upstreams.js';

export interface RunPin {
  readonly pin: Pin;
  /** The flags that changed it. */
  readonly overrides: readonly string[];
}

/** A source that is pinned and frozen needs no upstream. Whatever could still move is settled here, once. */
export async function resolvePin(
  own: Source,
  override: Override,
  upstreams: Upstreams,
  warn: (message: string) => void,
): Promise<RunPin> {
  const { name, mode, version } = own;
  const { origin } = override;
  const source = { ...own, url: origin?.url ?? own.url, patches: override.patches ?? own.patches };
  const { url } = source;
  if (url === undefined || mode === 'pip-constraint')
    return { pin: pinSource(own, { version, patches: [] }), overrides: [] };

  const commit = await upstreams.resolve(name, url, origin?.ref ?? own.commit ?? own.trackingRef);
  if (!origin && own.commit === undefined)
    warn(`${name} has no pin, so this run takes ${commit.slice(0, 7)}: "imgbuild bump ${name}" pins it`);
  let contents = await Promise.all(source.patches.map(readFrozen));
  const loose = source.patches.filter((_, index) => !contents[index]).map(({ key }) => key);
  if (loose.length > 0) {
    // A fork has the commit, but the pull requests are upstream's.
    await (await upstreams.openClone(name)).fetch(url, commit);
    contents = (await freezePatches({ ...source, url: own.url }, commit, upstreams, false)).map(
      ({ content }) => content,
    );
    // Naming a frozen entry would also move its pin.
    const remedy = `${own.frozen ? 'set its tracking_ref to its pin, and ' : ''}"imgbuild bump ${name}" freezes them`;
    if (!override.patches)
      warn(`${name} has patches that are not frozen, so this run fetches ${loose.join(', ')}: ${remedy}`);
  }
  const patches = source.patches.flatMap((patch, index) =>
    contents[index]?.length ? [pinnedPatch(patchFileName(patch), contents[index])] : [],
  );
  const overrides = [
    ...(origin && (url !== own.url || commit !== own.commit) ? ['--source-overrides'] : []),
    ...(joinPatchKeys(source) === joinPatchKeys(own) ? [] : ['--patches']),
  ];
  return { pin: pinSource(own, { url, commit, version, patches }), overrides };
}

function joinPatchKeys({ patches }: Source): string {
  return patches.map(({ key }) => key).join(' ');
}
