import type { Environment } from '../../base/events.js';

export interface EcrRegistry {
  readonly account?: string;
  readonly region: string;
  readonly fips: boolean;
}

const DOMAINS = [
  'amazonaws.com',
  'amazonaws.com.cn',
  'amazonaws.eu',
  'on.aws',
  'on.amazonwebservices.com.cn',
  'c2s.ic.gov',
  'sc2s.sgov.gov',
  'cloud.adc-e.uk',
  'csp.hci.ic.gov',
];

/**
 * Matches the whole host, because a look-alike would be sent the token.
 * `IMGBUILD_ECR_HOSTS` lists further hosts that lead to ECR, such as a proxy or an emulator.
 */
export function parseEcrHost(host: string, env: Environment): EcrRegistry | undefined {
  const [, account, fips, region, domain = ''] = /^(\d{12})\.dkr[.-]ecr(-fips)?\.([a-z0-9-]+)\.(.+)$/.exec(host) ?? [];
  if (region && DOMAINS.includes(domain)) return { account, region, fips: fips !== undefined };
  if (
    !env.IMGBUILD_ECR_HOSTS?.toLowerCase()
      .split(/[\s,]+/)
      .includes(host)
  )
    return undefined;
  return { region: env.AWS_REGION ?? env.AWS_DEFAULT_REGION ?? 'us-east-1', fips: false };
}
