import { readSyftVersion } from '../adapters/syft.js';
import type { Run } from '../run/run.js';
import { check, type Check, type CheckResult } from './check.js';

export function checkSigning(run: Run): Promise<Check[]> {
  const { project } = run;
  return Promise.all([
    ...(project.sign ? [check('signing', () => examineSigning(run))] : []),
    ...(project.sbom ? [check('sbom', () => examineSyft(run))] : []),
  ]);
}

async function examineSigning({ tools }: Run): Promise<CheckResult> {
  if (await (await tools.signer(false))?.unlock()) return { status: 'ok', message: 'cosign can open the key' };
  return { status: 'ok', message: 'cosign is there. Keyless signing gets its identity only when it signs' };
}

async function examineSyft({ tools, context }: Run): Promise<CheckResult> {
  await tools.sbomMaker();
  return { status: 'ok', message: await readSyftVersion(context) };
}
