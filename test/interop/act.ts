import { mkdirSync } from 'node:fs';
import { start } from '../support/cli.js';
import { GIT_ENV, type Repo } from '../support/git.js';
import type { FakeGithub } from '../support/github.js';
import { Folder } from '../support/project.js';

export interface Trigger {
  event: 'schedule' | 'push' | 'pull_request' | 'workflow_dispatch';
  payload?: object;
  inputs?: Record<string, string | boolean>;
  /** Default: main. */
  ref?: string;
  /** The date that the plan job settles. */
  today?: string;
  /** GitHub drops a job output that holds a secret, and act does not. */
  dropsOutputs?: boolean;
}

export type Jobs = Record<string, { result: 'success' | 'failure'; log: string }>;

const LABELS = ['ubuntu-24.04', 'ubuntu-24.04-arm', 'big', 'gpu'];

/** GitHub's own actions cannot be fetched, so each is a script that does the same on this machine. */
const STAND_INS: Record<string, { inputs: string[]; run: string }> = {
  'checkout@v5': {
    inputs: ['persist-credentials', 'fetch-depth'],
    run: `git init -q && git remote add origin "file://$ORIGIN"
      git fetch -q $([[ $ARG1 == 0 ]] || echo --depth=1) origin "$COMMIT"
      if [[ $GITHUB_REF == refs/heads/* ]]; then git checkout -qB main "$COMMIT"; else git checkout -q --detach "$COMMIT"; fi
      if [[ $ARG0 == false ]]; then git remote set-url --push origin "$PWD/no-login"; fi`,
  },
  'setup-node@v5': {
    inputs: ['node-version', 'package-manager-cache'],
    run: `echo "$MACHINE/bin:$RUNNER_TEMP/npm/bin" | tr : '\\n' >>"$GITHUB_PATH"
      echo "npm_config_prefix=$RUNNER_TEMP/npm" >>"$GITHUB_ENV"`,
  },
  'upload-artifact@v6': {
    inputs: ['name', 'path', 'overwrite'],
    run: `[[ -e $ARG1 ]] || exit 0
      if find "$ARG1" -printf '%P\\n' | grep '[":<>|*?]'; then echo 'an artifact cannot hold this path'; exit 1; fi
      mkdir -p "$ARTIFACTS/$ARG0"
      if [[ -d $ARG1 ]]; then cp -r "$ARG1"/* "$ARTIFACTS/$ARG0"; else cp "$ARG1" "$ARTIFACTS/$ARG0"; fi`,
  },
  // GitHub unpacks merged artifacts all at once, so two files of one name would be a race.
  'download-artifact@v7': {
    inputs: ['pattern', 'path', 'merge-multiple'],
    run: `mkdir -p "$ARG1" && cd "$ARTIFACTS"
      for name in $(eval echo "$ARG0"); do
        if [[ -d $name ]]; then tar -cC "$name" . | tar -xkC "$ARG1"; fi
      done`,
  },
};

/** A workflow has no input for the date, so this lays the test's on the command that settles it. */
const PLAN_HOOK = `if (process.argv[2] === 'ci' && process.argv[3] === 'plan') {
  if (process.env.TODAY) process.argv.push('--date', process.env.TODAY);
  if (process.env.DROPS_OUTPUTS) delete process.env.GITHUB_OUTPUT;
}`;

/** npm fetches the package's dependencies, so it alone keeps the machine's own route to its registry. */
function npmLauncher(): string {
  const route = ['HTTP_PROXY', 'HTTPS_PROXY', 'NO_PROXY', 'NODE_EXTRA_CA_CERTS', 'PATH'].map(
    (name) => `${name}='${process.env[name] ?? process.env[name.toLowerCase()] ?? ''}'`,
  );
  return `#!/bin/sh\nexec env ${route.join(' ')} npm --prefer-offline "$@"\n`;
}

/** Runs workflows in act, on this machine. Each job gets an empty folder, and only the tool cache is shared. */
export class Act extends Folder {
  constructor() {
    super({ 'bin/npm': npmLauncher(), 'hook.cjs': PLAN_HOOK });
    for (const [name, { inputs, run }] of Object.entries(STAND_INS)) {
      const env = Object.fromEntries(inputs.map((input, index) => [`ARG${index}`, `\${{ inputs.${input} }}`]));
      this.write({
        [`${name}/action.yml`]: {
          name,
          inputs: Object.fromEntries(inputs.map((input) => [input, { default: '' }])),
          runs: { using: 'composite', steps: [{ shell: 'bash', env, run }] },
        },
      });
    }
  }

  /** Gives the jobs that took a runner. A step sees the token only where the workflow hands it over. */
  async run(file: string, origin: Repo, github: FakeGithub, trigger: Trigger): Promise<Jobs> {
    const { event, ref = 'refs/heads/main', inputs = {} } = trigger;
    const sha = origin.git('rev-parse', `${ref}^{commit}`);
    const payload = {
      ref,
      inputs: Object.fromEntries(Object.entries(inputs).map(([name, value]) => [name, String(value)])),
      repository: { default_branch: 'main' },
      ...trigger.payload,
    };
    using scratch = new Folder({ 'event.json': JSON.stringify(payload) });
    mkdirSync(scratch.file('artifacts'));
    origin.git('clone', '--quiet', origin.file('.git'), scratch.file('work'));
    const { GITHUB_TOKEN: token, ...api } = github.env;
    const env = {
      ...api,
      GITHUB_REF: ref,
      SHA_REF: sha,
      GITHUB_RUN_ID: '42',
      COMMIT: sha,
      ORIGIN: origin.file('.git'),
      MACHINE: this.path,
      ARTIFACTS: scratch.file('artifacts'),
      NODE_OPTIONS: `--require=${this.file('hook.cjs')}`,
      TODAY: trigger.today ?? '',
      DROPS_OUTPUTS: trigger.dropsOutputs ? '1' : '',
    };
    const args = [
      ...[event, '--workflows', `.github/workflows/${file}`, '--eventpath', scratch.file('event.json'), '--json'],
      ...['--secret', `GITHUB_TOKEN=${token}`, '--concurrent-jobs', '4', '--no-skip-checkout', '--rm'],
      ...['--action-offline-mode', '--no-cache-server', '--action-cache-path', this.file('cache')],
      ...['--artifact-server-addr', '127.0.0.1', '--container-daemon-socket', '-'],
      ...LABELS.flatMap((label) => ['--platform', `${label}=-self-hosted`]),
      ...Object.keys(STAND_INS).flatMap((name) => ['--local-repository', `actions/${name}=${this.file(name)}`]),
      ...Object.entries(env).flatMap(([name, value]) => ['--env', `${name}=${value}`]),
    ];
    const { code, stdout, stderr } = await start('act', args, {
      cwd: scratch.file('work'),
      env: { ...GIT_ENV, ...this.env, ACT_DISABLE_VERSION_CHECK: '1', XDG_CONFIG_HOME: this.file('config') },
    }).finished;
    const jobs: Jobs = {};
    const logs: Record<string, string> = {};
    for (const line of stdout.split('\n').filter((each) => each.startsWith('{'))) {
      const { jobID, jobResult, msg, level, raw_output: isOutput } = JSON.parse(line);
      if (isOutput || level === 'error' || msg.includes('::error'))
        logs[jobID] = `${logs[jobID] ?? ''}${msg.trimEnd()}\n`;
      if (jobResult === 'success' || jobResult === 'failure')
        jobs[jobID] = { result: jobResult, log: logs[jobID] ?? '' };
    }
    if ((code !== 0) !== failed(jobs).length > 0) throw new Error(`act exited with ${code}:\n${stderr}${stdout}`);
    return jobs;
  }
}

export function failed(jobs: Jobs): string[] {
  return Object.keys(jobs)
    .filter((id) => jobs[id]!.result === 'failure')
    .sort();
}

/** The jobs that took a runner, sorted. None may have failed. */
export function passed(jobs: Jobs): string[] {
  const failures = failed(jobs).map((id) => `${id} failed:\n${jobs[id]!.log}`);
  if (failures.length > 0) throw new Error(failures.join('\n'));
  return Object.keys(jobs).sort();
}
