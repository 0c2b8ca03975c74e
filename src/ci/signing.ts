import { isObject } from '../oci/parse-manifest.js';
import type { Project } from '../config/project/project.js';
import { keyVariable } from '../config/project/variables.js';
import { expression, type Yaml } from './syntax.js';

const INSTALLERS = {
  'cosign-installer': { action: 'sigstore/cosign-installer', ref: 'v4.0.0', inputs: { 'cosign-release': 'v3.0.4' } },
  'download-syft': { action: 'anchore/sbom-action/download-syft', ref: 'v0', inputs: { 'syft-version': 'v1.44.0' } },
};

/** The steps of a job that writes releases, with what signing and SBOMs need. `isReal` is an expression. */
export function withSigning({ sign, sbom, ci }: Project, steps: readonly Yaml[], isReal: string): Yaml[] {
  const install = (name: keyof typeof INSTALLERS): Yaml[] => {
    const { action, ref, inputs } = INSTALLERS[name];
    const chosen = ci.actions?.[name] ?? ref;
    return chosen.toLowerCase() === 'false' ? [] : [{ uses: `${action}@${chosen}`, with: inputs }];
  };
  // Only imgbuild's own steps get the key, and only in a real run.
  const names = sign?.key ? ['COSIGN_PASSWORD', keyVariable(sign.key.text) ?? []].flat() : [];
  const secret = (name: string): string =>
    expression(isReal === 'true' ? `secrets.${name}` : `(${isReal}) && secrets.${name} || ''`);
  const secrets = Object.fromEntries(names.map((name) => [name, secret(name)]));
  const withSecrets = (step: Yaml): Yaml =>
    names.length > 0 && 'run' in step ? { ...step, env: { ...(isObject(step.env) && step.env), ...secrets } } : step;
  return [
    ...(sign ? install('cosign-installer') : []),
    ...(sbom ? install('download-syft') : []),
    ...steps.map(withSecrets),
  ];
}

/** Keyless signing proves who the job is with GitHub's OIDC token. */
export function signingPermissions({ sign }: Project): Record<string, string> {
  return sign && !sign.key ? { 'id-token': 'write' } : {};
}
