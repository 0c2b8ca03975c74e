import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { data, Evaluator, Lexer, Parser } from '@actions/expressions';
import { truthy } from '@actions/expressions/result';
import pLimit from 'p-limit';
import picomatch from 'picomatch';
import { parse } from 'yaml';
import { run, start } from '../support/cli.js';
import { Folder } from '../support/project.js';

// A stand-in for GitHub's runner. Expressions go through GitHub's own evaluator, and `run:` steps through bash.

type Strings = Record<string, string>;

export interface Trigger {
  event: 'schedule' | 'pull_request' | 'workflow_dispatch';
  payload?: object;
  inputs?: Record<string, string | boolean>;
  /** The bare repository to check out, and the commit. */
  origin: string;
  sha: string;
  /** A step sees the token only where the workflow hands it over. */
  token: string;
  /** The machine's environment. Its PATH holds `imgbuild`, in place of the step that installs it. */
  env: Strings;
}

export interface JobResult {
  result: 'success' | 'failure' | 'skipped';
  outputs: Strings;
  /** The labels of each runner that it took. */
  runners: string[];
  log: string;
}

const CONTEXTS = ['github', 'inputs', 'needs', 'matrix', 'steps', 'runner', 'secrets'];
const STATUS = /\b(success|failure|cancelled|always)\(/;

function evaluate(text: string, contexts: object, isWell = true): data.ExpressionData {
  const functions = Object.entries({ success: isWell, failure: !isWell, cancelled: false, always: true }).map(
    ([name, value]) => ({ name, minArgs: 0, maxArgs: 0, call: () => new data.BooleanData(value) }),
  );
  const tree = new Parser(new Lexer(text).lex().tokens, CONTEXTS, functions).parse();
  const values = JSON.parse(JSON.stringify(contexts), data.reviver);
  return new Evaluator(tree, values, new Map(functions.map((each) => [each.name, each]))).evaluate();
}

function expand(value: unknown, contexts: object): string {
  return String(value).replace(/\$\{\{((?:'[^']*'|[^'])*?)\}\}/g, (_, text) => {
    const result = evaluate(text, contexts);
    return result instanceof data.Array
      ? result
          .values()
          .map((each) => each.coerceString())
          .join()
      : result.coerceString();
  });
}

function expandAll(map: object | undefined, contexts: object): Strings {
  return Object.fromEntries(Object.entries(map ?? {}).map(([name, value]) => [name, expand(value, contexts)]));
}

function holds(condition = 'success()', contexts: object, isWell: boolean): boolean {
  const text = condition.replace(/^\$\{\{(.*)\}\}$/s, '$1');
  return truthy(evaluate(STATUS.test(text) ? text : `success() && (${text})`, contexts, isWell));
}

/** Runs one `run:` step. `scratch` takes the files that a runner makes for it. */
export async function runStep(step: any, contexts: object, scratch: Folder, cwd: string, env: Strings) {
  scratch.write({ 'step.sh': expand(step.run, contexts), output: '', summary: '' });
  const files = { GITHUB_OUTPUT: scratch.file('output'), GITHUB_STEP_SUMMARY: scratch.file('summary') };
  const { code, stdout, stderr } = await start(
    'bash',
    ['--noprofile', '--norc', '-eo', 'pipefail', scratch.file('step.sh')],
    {
      cwd,
      env: { ...env, ...expandAll(step.env, contexts), ...files },
    },
  ).finished;
  const written = scratch.read('output').matchAll(/^([\w-]+)(?:=(.*)|<<(.+)\n([^]*?)\n\3)$/gm);
  const outputs: Strings = Object.fromEntries([...written].map(([, name, line, , text]) => [name, line ?? text]));
  return { ok: code === 0, outputs, log: stderr + stdout };
}

export async function runWorkflow(workflow: any, trigger: Trigger): Promise<Record<string, JobResult>> {
  using artifacts = new Folder();
  const declared = trigger.event === 'workflow_dispatch' ? workflow.on.workflow_dispatch.inputs : {};
  const defaults = Object.fromEntries(Object.entries<any>(declared).map(([name, input]) => [name, input.default]));
  const github = { event_name: trigger.event, event: trigger.payload ?? {}, token: trigger.token };
  const shared = {
    github: { ...github, repository: trigger.env.GITHUB_REPOSITORY, actor: 'someone', run_id: '42' },
    inputs: { ...defaults, ...trigger.inputs },
    secrets: {},
  };
  const limit = pLimit(4);
  const started = new Map<string, Promise<JobResult>>();
  const ancestors = (id: string): string[] =>
    (workflow.jobs[id].needs ?? []).flatMap((need: string) => [need, ...ancestors(need)]);
  const resultOf = (id: string) => started.get(id) ?? started.set(id, runJob(id)).get(id)!;

  async function runJob(id: string): Promise<JobResult> {
    const job = workflow.jobs[id];
    // As on GitHub, a skipped job anywhere upstream makes success() false.
    const isWell = (await Promise.all(ancestors(id).map(resultOf))).every(({ result }) => result === 'success');
    const needs: Record<string, object> = {};
    for (const need of job.needs ?? []) {
      const { result, outputs } = await resultOf(need);
      needs[need] = { result, outputs };
    }
    if (!holds(job.if, { ...shared, needs }, isWell)) return { result: 'skipped', outputs: {}, runners: [], log: '' };
    const cells = (job.strategy?.matrix.include ?? [{}]).map((cell: object) => ({
      ...shared,
      needs,
      matrix: expandAll(cell, shared),
    }));
    const runs = await limit.map(cells, (contexts: any) => runSteps(workflow, job, contexts, trigger, artifacts));
    return {
      result: runs.every(({ ok }) => ok) || job['continue-on-error'] ? 'success' : 'failure',
      outputs: runs[0]!.outputs,
      runners: cells.map((contexts: object) => expand(job['runs-on'], contexts)),
      log: runs.map(({ log }) => log).join('\n'),
    };
  }
  return Object.fromEntries(await Promise.all(Object.keys(workflow.jobs).map(async (id) => [id, await resultOf(id)])));
}

/** Each job gets an empty machine: a checkout, and the artifacts that it asks for. */
async function runSteps(workflow: any, job: any, given: object, trigger: Trigger, artifacts: Folder) {
  using machine = new Folder({ 'event.json': JSON.stringify(trigger.payload ?? {}), 'temp/.keep': '' });
  const [work, temp] = [machine.file('work'), machine.file('temp')];
  const contexts = { ...given, runner: { temp }, steps: {} as Record<string, object> };
  const env = {
    ...trigger.env,
    CI: 'true',
    GITHUB_ACTIONS: 'true',
    GITHUB_RUN_ID: '42',
    GITHUB_ACTOR: 'someone',
    GITHUB_EVENT_NAME: trigger.event,
    GITHUB_EVENT_PATH: machine.file('event.json'),
    GITHUB_SHA: trigger.sha,
    GITHUB_REF: trigger.event === 'pull_request' ? 'refs/pull/7/merge' : 'refs/heads/main',
    GITHUB_WORKSPACE: work,
    RUNNER_TEMP: temp,
    ...expandAll(job.env, contexts),
  };
  let [ok, log] = [true, ''];
  const perform = async (step: any, cwd: string, outer: Strings = {}): Promise<void> => {
    if (!holds(step.if, contexts, ok) || step.name === 'Install imgbuild') return;
    const options = expandAll(step.with, contexts);
    const action = step.uses?.replace(/@.*/, '');
    if (step.run) {
      const result = await runStep(step, contexts, machine, cwd, { ...env, ...outer });
      if (step.id) contexts.steps[step.id] = { outputs: result.outputs };
      ok &&= result.ok;
      log += result.log;
    } else if (action === 'actions/checkout') await checkOut(work, options, trigger);
    else if (action === 'actions/upload-artifact') upload(options, artifacts);
    else if (action === 'actions/download-artifact') download(options, artifacts);
    else if (action.startsWith('./')) {
      const { runs } = parse(readFileSync(join(work, action, 'action.yml'), 'utf8'));
      // Its steps go by the action's own status, not the job's.
      const before = ok;
      ok = true;
      for (const inner of runs.steps) await perform(inner, work, expandAll(step.env, contexts));
      ok &&= before;
    } else if (action !== 'actions/setup-node') throw new Error(`no stand-in for ${action}`);
  };
  for (const step of job.steps) await perform(step, join(work, workflow.defaults.run['working-directory'] ?? ''));
  return { ok, log, outputs: expandAll(job.outputs, contexts) };
}

async function checkOut(folder: string, options: Strings, { origin, sha, event, env }: Trigger): Promise<void> {
  mkdirSync(folder);
  const git = (...args: string[]) => run('git', args, { cwd: folder, env });
  await git('init');
  await git('remote', 'add', 'origin', `file://${origin}`);
  await git('fetch', ...(options['fetch-depth'] === '0' ? [] : ['--depth=1']), 'origin', sha);
  await git('checkout', ...(event === 'pull_request' ? ['--detach'] : ['-B', 'main']), sha);
  if (options['persist-credentials'] === 'false')
    await git('remote', 'set-url', '--push', 'origin', join(folder, 'no-login'));
}

function filesIn(folder: string): string[] {
  const entries = existsSync(folder) ? readdirSync(folder, { recursive: true, withFileTypes: true }) : [];
  return entries
    .filter((entry) => entry.isFile())
    .map((entry) => join(entry.parentPath, entry.name).slice(folder.length + 1));
}

function upload({ name, path }: Strings, artifacts: Folder): void {
  for (const file of filesIn(path!).filter((each) => !/(^|\/)\./.test(each))) {
    if (/["<>:|*?\r\n]/.test(file)) throw new Error(`an artifact cannot hold ${file}`);
    cpSync(join(path!, file), artifacts.file(`${name}/${file}`));
  }
}

/** GitHub unpacks merged artifacts all at once, so two files of one name would be a race. */
function download({ pattern, path }: Strings, artifacts: Folder): void {
  for (const name of readdirSync(artifacts.path).filter((each) => picomatch(pattern!)(each)))
    cpSync(artifacts.file(name), path!, { recursive: true, force: false, errorOnExist: true });
}
