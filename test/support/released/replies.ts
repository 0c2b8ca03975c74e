import { startGithub } from '../github.js';
import { startRegistry } from '../registry.js';
import { NIGHTS, ReleasedProject } from './fixture.js';
import { listFields } from './interface.js';

const [FIRST, SECOND, THIRD, LAST] = NIGHTS;
const FINAL = 'oci:.imgbuild/store/final';

/** Every released command, in an order in which each has something to say. */
const COMMANDS = {
  init: 'init ../new',
  graph: '-C . --verbose graph --format mermaid',
  doctor: 'doctor',
  plan: `plan --all --date ${LAST}`,
  tags: `tags --explain --date ${LAST}`,
  'tags with rules': 'tags --target 127.0.0.1:9/app --tags type=raw,value=edge --labels a=b',
  inspect: 'inspect app-latest-verified',
  diff: `diff app-${FIRST} app-${LAST}`,
  report: 'report --lock lock.json',
  'artifact pull': `artifact pull app --arch amd64 --out ../files --date ${LAST}`,
  load: `load ${FINAL}:app --arch amd64 --as imgbuild-test-released`,
  triage: `triage app --arch amd64 --good ${SECOND} --bad ${THIRD}`,
  verify: 'verify app --lock lock.json',
  'publish dry run': 'publish --dry-run',
  publish: 'publish --lock lock.json',
  'publish with no project': `publish --source ${FINAL}:app --target oci:../copy --tags edge`,
  'promote refused': `promote app --date ${THIRD}`,
  promote: 'promote app',
  rollback: 'rollback app --reason slow',
  history: 'history app',
  flavor: `flavor --all --date ${LAST}`,
  'ci github': 'ci github',
  'ci plan': `ci plan --publish --bump --out ../run --date ${LAST}`,
  'ci alert': 'ci alert',
  run: `run --publish --bump --date ${LAST}`,
  prune: 'prune --date 2026-03-01',
  bump: 'bump',
  mistake: 'flavor nothing',
};

/** Runs each command on a copy of the fixture, and lists its exit code and the fields of its `--json`. */
export async function listReplies(cli: string): Promise<string[]> {
  using project = new ReleasedProject(cli).unpack();
  const [github, registry] = await Promise.all([startGithub(), startRegistry()]);
  const envs: Record<string, Record<string, string>> = {
    'ci alert': github.env,
    'ci plan': { STAGING: `${registry.host}/staging` },
  };
  const lines: string[] = [];
  try {
    for (const [name, command] of Object.entries(COMMANDS)) {
      const { code, json } = await project.run(command, envs[name]);
      // What doctor finds depends on the machine.
      if (name === 'doctor') json.checks.forEach((check: { fix?: string }) => delete check.fix);
      else lines.push(`${name} exits with ${code}`);
      lines.push(...listFields(json, `${name} `));
    }
  } finally {
    await Promise.all([github.stop(), registry.stop()]);
  }
  return lines;
}
