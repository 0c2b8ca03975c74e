import path from 'node:path';
import { stringify } from 'yaml';
import { usageError } from '../base/errors.js';
import { readText, statIfExists } from '../base/files/read.js';
import { relativeName } from '../base/files/tree.js';
import { writeAtomically } from '../base/files/write.js';
import { selectFlavors } from '../config/project/graph.js';
import type { Run } from '../run/run.js';
import { JobBuilder } from './job-builder.js';
import { manualWorkflow } from './manual.js';
import { nightlyWorkflow } from './nightly.js';

const HEADER = '# Written by "imgbuild ci github". To change it, edit imgbuild.yaml or a flavor, and run that again.\n';
/** GitHub starts no run from a larger file, and does not say so. */
const MAX_WORKFLOW_BYTES = 512_000;
const WORKFLOWS = { 'imgbuild.yml': nightlyWorkflow, 'imgbuild-manual.yml': manualWorkflow };

export interface WorkflowFile {
  readonly file: string;
  readonly status: 'current' | 'written' | 'outdated';
}

/** Writes the workflows from the flavor graph. With `check`, only compares. */
export async function writeWorkflows(
  { project, context }: Run,
  { check }: { readonly check?: boolean },
): Promise<{ ok: boolean; files: WorkflowFile[] }> {
  if (project.root !== project.home) {
    throw usageError('bundled-family', 'a workflow needs a project in the repository', {
      hint: 'Copy the family with "imgbuild init --template jax".',
    });
  }
  selectFlavors(project);
  const top = await repositoryTop(project.root);
  const builder = new JobBuilder(project, relativeName(top, project.root));
  const warn = (message: string): void => context.emit({ type: 'warning', message });
  if (project.staging.kind === 'layout')
    warn('the workflow needs repositories.staging to be a registry, since runners share no disk');
  if (project.ci.install === undefined && !(await statIfExists(path.join(project.root, 'package-lock.json')))) {
    warn('the workflow gets imgbuild with "npm ci": add it to a package.json here, or set ci.install');
  }

  const drafts = [];
  for (const [name, compose] of Object.entries(WORKFLOWS)) {
    const file = path.join(top, '.github', 'workflows', name);
    const text = HEADER + stringify(compose(builder), { lineWidth: 0, aliasDuplicateObjects: false });
    if (Buffer.byteLength(text) > MAX_WORKFLOW_BYTES) {
      throw usageError('workflow-too-large', `${name} would be larger than the 500 KB that GitHub accepts`, {
        hint: 'Split the family between repositories, or call "imgbuild run" from a workflow of your own.',
      });
    }
    const present = (await readText(file, { maxBytes: 100_000_000 }))?.replaceAll('\r\n', '\n');
    if (!check && present !== undefined && !present.startsWith(HEADER.slice(0, 30))) {
      throw usageError('already-exists', `${file} was not written by imgbuild`, { hint: 'Rename it.' });
    }
    drafts.push({ file, text, isCurrent: present === text });
  }
  for (const { file, text, isCurrent } of drafts) if (!check && !isCurrent) await writeAtomically(file, text);
  const files = drafts.map(({ file, isCurrent }): WorkflowFile => ({
    file,
    status: isCurrent ? 'current' : check ? 'outdated' : 'written',
  }));
  return { ok: files.every(({ status }) => status !== 'outdated'), files };
}

/** Outside a repository, the project's own folder. */
async function repositoryTop(root: string): Promise<string> {
  for (let folder = root; folder !== path.dirname(folder); folder = path.dirname(folder)) {
    if (await statIfExists(path.join(folder, '.git'))) return folder;
  }
  return root;
}
