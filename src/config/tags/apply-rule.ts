import { branchName, gitTagName, pullRequestNumber, shortSha } from './git-context.js';
import { render, type TagFacts } from './render.js';
import { readsValue, type RuleBody } from './rule.js';
import { listExpressions } from './template.js';
import { readPep440, readSemver } from './versions.js';

export interface RuleHit {
  /** Before prefix, suffix and sanitising. */
  readonly value: string;
  /** Whether `latest=auto` adds `latest` when this is the first rule to give a tag. */
  readonly latest?: boolean;
  readonly fixed?: boolean;
  readonly warning?: string;
}

export interface RuleMiss {
  readonly miss: string;
  /** `error` is a warning that stops a publish: the rule had an input, and it was malformed. */
  readonly severity?: 'warning' | 'error';
  /** It is just what the rule asks for, so only an explanation mentions it. */
  readonly isIntended?: boolean;
}

export async function applyRule(rule: RuleBody, facts: TagFacts): Promise<RuleHit | RuleMiss> {
  const { checkout } = facts;
  const on = checkout.ref ?? 'no git ref';
  switch (rule.type) {
    case 'raw':
      return { value: await render(rule.value, facts) };
    case 'schedule':
      if (checkout.event?.includes('schedule')) return { value: await render(rule.pattern, facts) };
      return { miss: `the event is ${checkout.event ?? 'a local run'}, not schedule` };
    case 'sha': {
      const value = rule.format === 'long' ? checkout.sha : shortSha(checkout);
      return value ? { value, fixed: true } : { miss: 'there is no git commit here' };
    }
    case 'edge': {
      const branch = rule.branch ?? checkout.defaultBranch;
      if (branch !== undefined && branchName(checkout) === branch) return { value: 'edge' };
      return { miss: `the run is on ${on}, not on ${branch ?? 'the default branch'}` };
    }
    case 'ref': {
      const value = { branch: branchName, tag: gitTagName, pr: pullRequestNumber }[rule.event](checkout);
      const wanted = { branch: 'a branch', tag: 'a git tag', pr: 'a pull request' }[rule.event];
      return value ? { value, latest: rule.event === 'tag' } : { miss: `the run is on ${on}, not on ${wanted}` };
    }
    default: {
      const input = rule.value ? await render(rule.value, facts) : gitTagName(checkout);
      if (!input) return { miss: rule.value ? 'its value is empty' : `the run is on ${on}, not on a git tag` };
      return rule.type === 'match' ? applyMatch(rule, input) : applyVersion(rule, input, facts);
    }
  }
}

function applyMatch({ pattern, group }: RuleBody & { type: 'match' }, input: string): RuleHit | RuleMiss {
  const value = input.match(pattern)?.[group];
  if (value === undefined) return { miss: `${pattern.source} does not match "${input}"`, severity: 'warning' };
  const isPrerelease = /\d[-._]?(a|b|rc|alpha|beta|pre|dev)[-._]?\d*(?![a-z])/i.test(input);
  const warning = isPrerelease ? `type=match adds "latest" although "${input}" looks like a prerelease` : undefined;
  return { value, latest: true, warning };
}

async function applyVersion(
  rule: RuleBody & { type: 'semver' | 'pep440' },
  input: string,
  facts: TagFacts,
): Promise<RuleHit | RuleMiss> {
  const matched = rule.match?.exec(input)?.[1];
  const raw = (matched ?? input).replaceAll('/', '-');
  const version = await (rule.type === 'semver' ? readSemver(raw) : readPep440(raw));
  if (!version) {
    // A rule with `match` is meant for some git tags only, so another tag is no mistake.
    if (rule.match && matched === undefined)
      return { miss: `${rule.match.source} does not match "${input}"`, severity: 'warning' };
    return { miss: `"${raw}" is not a ${rule.type === 'semver' ? 'semantic' : 'PEP 440'} version`, severity: 'error' };
  }
  const names = listExpressions(rule.pattern).map(({ name }) => name);
  const wantsRaw = rule.pattern.length === 1 && names[0] === 'raw';
  const pattern = version.stable || wantsRaw ? rule.pattern : [{ name: 'version' }];
  const isWhole = !version.stable || names.includes('version') || names.includes('raw');
  return {
    value: await render(pattern, facts, version.parts),
    latest: version.stable,
    fixed: isWhole && !readsValue(rule) ? true : undefined,
  };
}
