import { VENDOR_SOURCE } from './host-credentials.js';

const PUBLIC_ECR_HOSTS = ['public.ecr.aws', 'ecr-public.aws.com'];

/** How a refused request was made. */
export interface LoginNote {
  /** Where the login came from. Undefined when there was none. */
  readonly source?: string;
  /** The login itself is wrong or has expired, whatever it is used for. */
  readonly isRejected?: boolean;
  readonly isGithubActions?: boolean;
}

export interface Refused extends LoginNote {
  readonly host: string;
  readonly isWrite: boolean;
  /** The registry's own words. */
  readonly said: string;
}

export function isPublicEcr(host: string): boolean {
  return PUBLIC_ECR_HOSTS.includes(host);
}

/** What to do about a 401 or 403, whether imgbuild or a builder got it. */
export function accessHint(refused: Refused): string {
  const { host, source, isRejected, isWrite, said } = refused;
  const access = isWrite ? 'write to' : 'read';
  // In the words of Quay and Harbor.
  if (/quota|exceed the configured upper limit/i.test(said))
    return 'The storage quota is used up. Raise it, or run "imgbuild prune".';
  if (isPublicEcr(host)) {
    const login = `aws ecr-public get-login-password --region us-east-1 | docker login --username AWS --password-stdin ${host}`;
    return `Check the name. imgbuild does not log in to ${host} by itself, and a login lasts 12 hours. Run "${login}".`;
  }
  if (source === VENDOR_SOURCE)
    return `Check that the IAM policy of ${source} (AWS_PROFILE or AWS_ACCESS_KEY_ID), and the repository's own policy, let them ${access} it.`;
  if (!source)
    return `There is no login for this repository. Check the name, and run "docker login ${host}" as someone who may ${access} it.`;
  if (isRejected) return `The login from ${source} is wrong or has expired. Run "docker login ${host}" again.`;
  if (host === 'ghcr.io') return ghcrHint(refused);
  const missing = isWrite ? '' : ' Some registries also say this of a repository that does not exist yet.';
  return `The login from ${source} was refused. Check the name, or run "docker login ${host}" as someone who may ${access} it.${missing}`;
}

function ghcrHint({ isGithubActions, isWrite, said }: Refused): string {
  const level = isWrite ? 'write' : 'read';
  if (!isGithubActions || /expected scopes/i.test(said))
    return `Check the name. GHCR needs a classic personal access token with the scope "${level}:packages", authorized for single sign-on if the organization uses it. Give it to "docker login ghcr.io".`;
  const permission = `"permissions: packages: ${level}"`;
  if (/installation not allowed/i.test(said))
    return `The job needs ${permission}, which a pull request from a fork never gets. The package must belong to the owner of this repository.`;
  return `A package that this repository's workflows did not create is closed to them. In the package's settings on GitHub, add this repository under "Manage Actions access" with the role Write, or Admin for prune. The job also needs ${permission}.`;
}
