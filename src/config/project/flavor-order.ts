import type { Problem } from '../../base/errors.js';
import type { FlavorFile } from './flavor-files.js';

/** Puts each flavor after those that it needs. It leaves out a flavor that needs one which is missing, or itself. */
export function orderFlavors(
  files: ReadonlyMap<string, FlavorFile>,
  report: (file: FlavorFile, problem: Problem) => void,
): FlavorFile[] {
  const ordered = new Map<string, FlavorFile>();
  const seen = new Set<FlavorFile>();
  for (const start of files.values()) {
    // Not recursive, because a chain can be thousands of flavors long.
    const chain = seen.has(start) ? [] : [start];
    for (let file = chain.at(-1); file; file = chain.at(-1)) {
      seen.add(file);
      const needed = [file.keys.parent ?? [], Object.values(file.contexts.siblings)].flat();
      const open = needed.filter((name) => !ordered.has(name)).map((name) => files.get(name));
      const next = open.find((each) => each && !seen.has(each));
      if (next) {
        chain.push(next);
        continue;
      }
      const again = open.find((each) => each && chain.includes(each));
      if (again) reportCycle(chain.slice(chain.indexOf(again)), report);
      if (open.length === 0) ordered.set(file.name, file);
      chain.pop();
    }
  }
  return [...ordered.values()];
}

/** Parents alone form no cycle by now, so one of the links is a context. */
function reportCycle(cycle: readonly FlavorFile[], report: (file: FlavorFile, problem: Problem) => void): void {
  const names = [...cycle, ...cycle.slice(0, 1)].map(({ name }) => name);
  for (const [index, file] of cycle.entries()) {
    const [context] = Object.entries(file.contexts.siblings).find(([, name]) => name === names[index + 1]) ?? [];
    if (context === undefined) continue;
    report(file, {
      message: `the flavors need each other in a cycle: ${names.join(' → ')}`,
      hint: `Remove this context from ${file.group}. If it is a default, write "without: contexts.${context}" there.`,
      location: file.locate('contexts', context),
    });
    return;
  }
}
