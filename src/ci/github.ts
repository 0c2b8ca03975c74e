import { rm } from 'node:fs/promises';
import path from 'node:path';
import { gunzipSync, gzipSync } from 'node:zlib';
import { usageError } from '../base/errors.js';
import { readBytes, readJson, readText, statIfExists } from '../base/files/read.js';
import { relativeName } from '../base/files/tree.js';
import { writeAtomically } from '../base/files/write.js';
import { selectFlavors } from '../config/project/graph.js';
import type { Project } from '../config/project/project.js';
import { isObject } from '../oci/parse-manifest.js';
import type { Run } from '../run/run.js';
import { JobBuilder } from './job-builder.js';
import { manualWorkflow } from './manual.js';
import { nightlyWorkflow } from './nightly.js';
import { packOwnPackage } from './own-package.js';
import { compilesOnHostedRunner } from './runners.js';
import { ACTION_FOLDER, PACKAGE_FILE, setupAction, type Install } from './setup-action.js';
import { renderYaml } from './syntax.js';

const HEADER = '# Written by "imgbuild ci github". To change it, edit imgbuild.yaml or a flavor, and run that again.\n';
/** GitHub starts no run from a larger file, and does not say so. */
const MAX_WORKFLOW_BYTES = 512_000;
const READ = { maxBytes: 100_000_000 };

export interface WorkflowFile {
  readonly file: string;
  readonly status: 'current' | 'written' | 'outdated';
}

interface Draft {
  readonly file: string;
  readonly content: string | Buffer;
  readonly isCurrent: boolean;
  /** A file of the user's has its name. */
  readonly isTaken?: boolean;
}

/** Writes the workflows from the flavor graph, with the action that their jobs share. With `check`, only compares. */
export async function writeWorkflows(
  { project, context }: Run,
  { check }: { readonly check?: boolean },
): Promise<{ ok: boolean; files: WorkflowFile[] }> {
  const { drafts, unused } = await draftFiles(project);
  for (const message of listWarnings(project)) context.emit({ type: 'warning', message });
  if (!check) {
    const taken = drafts.find(({ isTaken }) => isTaken);
    if (taken) throw usageError('already-exists', `${taken.file} was not written by imgbuild`, { hint: 'Rename it.' });
    for (const { file, content, isCurrent } of drafts) if (!isCurrent) await writeAtomically(file, content);
    for (const file of unused) await rm(file, { force: true });
  }
  const files = drafts.map(({ file, isCurrent }): WorkflowFile => ({
    file,
    status: isCurrent ? 'current' : check ? 'outdated' : 'written',
  }));
  return { ok: files.every(({ status }) => status !== 'outdated'), files };
}

export async function areWorkflowsCurrent({ project }: Run): Promise<boolean> {
  return (await draftFiles(project)).drafts.every(({ isCurrent }) => isCurrent);
}

async function draftFiles(project: Project): Promise<{ drafts: Draft[]; unused: string[] }> {
  if (project.root !== project.home) {
    throw usageError('bundled-family', 'a workflow needs a project in the repository', {
      hint: 'Copy the family with "imgbuild init --template jax".',
    });
  }
  selectFlavors(project);
  const top = await repositoryTop(project.root);
  const folder = relativeName(top, project.root);
  const builder = new JobBuilder(project, folder);
  const install = await chooseInstall(project);
  const inAction = (name: string): string => path.join(top, ACTION_FOLDER, name);
  const drafts = [
    await draftText(path.join(top, '.github/workflows/imgbuild.yml'), renderYaml(nightlyWorkflow(builder))),
    await draftText(path.join(top, '.github/workflows/imgbuild-manual.yml'), renderYaml(manualWorkflow(builder))),
    await draftText(inAction('action.yml'), renderYaml(setupAction(project, folder, install))),
  ];
  const [archive, ignore] = [inAction(PACKAGE_FILE), inAction('.gitignore')];
  if (install !== 'copy') return { drafts, unused: [archive, ignore] };
  // Many repositories ignore *.tgz.
  drafts.push(await draftPackage(archive), await draftText(ignore, `!${PACKAGE_FILE}\n`));
  return { drafts, unused: [] };
}

async function draftText(file: string, text: string): Promise<Draft> {
  const content = HEADER + text;
  if (Buffer.byteLength(content) > MAX_WORKFLOW_BYTES) {
    const message = `${path.basename(file)} would be larger than the 500 KB that GitHub accepts`;
    throw usageError('workflow-too-large', message, {
      hint: 'Split the family between repositories, or call "imgbuild run" from a workflow of your own.',
    });
  }
  const present = (await readText(file, READ))?.replaceAll('\r\n', '\n');
  return { file, content, isCurrent: present === content, isTaken: present?.startsWith(HEADER.slice(0, 30)) === false };
}

/** Compared unpacked, since versions of Node compress differently. */
async function draftPackage(file: string): Promise<Draft> {
  const [packed, present] = await Promise.all([packOwnPackage(), readBytes(file, READ)]);
  const isCurrent = (): boolean => {
    try {
      return present !== undefined && gunzipSync(present, { maxOutputLength: packed.length }).equals(packed);
    } catch {
      return false;
    }
  };
  return { file, content: gzipSync(packed), isCurrent: isCurrent() };
}

async function chooseInstall({ ci, root }: Project): Promise<Install> {
  if (/^(npm:)?imgbuild(@[^:/]*)?$/i.test(ci.install ?? '')) {
    throw usageError('invalid-file', 'ci.install names the npm package "imgbuild", which is not this project', {
      hint: 'Remove ci.install to use a copy of this version, or give a tarball or a git URL.',
    });
  }
  if (ci.install !== undefined) return 'setting';
  const lock = await readJson(path.join(root, 'package-lock.json'), READ);
  return isObject(lock) && isObject(lock.packages) && 'node_modules/imgbuild' in lock.packages ? 'dependency' : 'copy';
}

function listWarnings(project: Project): string[] {
  const slow = [...project.flavors.values()]
    .filter((flavor) => flavor.arch.some((arch) => compilesOnHostedRunner(project, flavor, arch)))
    .map(({ name }) => name);
  return [
    ...(project.staging.kind === 'layout'
      ? ['the workflow needs repositories.staging to be a registry, since runners share no disk']
      : []),
    ...(slow.length > 0
      ? [
          `${slow.join(', ')} may compile on GitHub's hosted runners, which have 14 GB of disk and stop a job after 6 hours: set "runner" in the flavor, or ci.runners`,
        ]
      : []),
  ];
}

/** Outside a repository, the project's own folder. */
async function repositoryTop(root: string): Promise<string> {
  for (let folder = root; folder !== path.dirname(folder); folder = path.dirname(folder)) {
    if (await statIfExists(path.join(folder, '.git'))) return folder;
  }
  return root;
}
