import { isDigest } from '../../base/names/digest.js';
import { isTag, parseReference, type Reference } from '../../base/names/reference.js';
import { findProjectFile, loadProject } from '../../model/project/load.js';
import { writable, type Access } from '../../model/project/workspace.js';

/** Inside a project, a bare tag or digest is one of its own, in the final repository of the flavor that it starts with. */
export async function imageNamed(access: Access, given: string): Promise<Reference> {
  const text = given.trim();
  const file = isTag(text) || isDigest(text) ? await findProjectFile(access.cwd) : undefined;
  const flavors = file ? [...(await loadProject(file, access.context.env)).flavors.values()] : [];
  const named = flavors
    .filter(({ name }) => `${text}-`.startsWith(`${name}-`))
    .sort((left, right) => right.name.length - left.name.length);
  const [target] = (named[0] ?? flavors.sort((left, right) => right.priority - left.priority)[0])?.targets.final ?? [];
  if (!target) return parseReference(text, access.cwd);
  return { repository: writable(access, target.repository), ...(isDigest(text) ? { digest: text } : { tag: text }) };
}
