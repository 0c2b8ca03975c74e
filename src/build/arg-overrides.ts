import { usageError } from '../base/errors.js';
import type { RunContext } from '../base/events.js';
import { Problems } from '../base/problems.js';
import { namesSecret, SHORTEST_SECRET } from '../base/redact.js';
import { suggest } from '../base/suggest.js';
import { listLabelValues, listUsedValues } from '../config/project/flavor-values.js';
import type { Recipe } from '../config/project/project.js';
import type { ProjectSecrets } from '../config/project/secrets.js';
import { expand, type Setting } from '../config/project/variables.js';
import { sourceArgNames } from '../config/sources/pins.js';
import type { Run } from '../run/run.js';
import { IMPLICIT_ARG } from './build-args.js';
import { listDeclaredArgs } from './dockerfile/scope.js';
import type { Inputs } from './fingerprint/inputs.js';
import type { Job } from './jobs.js';

const FLAG = '--build-arg';

/** From an arg's name to its value, written as in a flavor's file. So a lock holds no value from the environment. */
export type ArgOverrides = Readonly<Record<string, string>>;

/** Takes `NAME=value`, and `NAME` for the environment variable of that name. */
export function parseArgOverrides(given: readonly string[], { context }: Run, secrets: ProjectSecrets): ArgOverrides {
  // A workflow passes its inputs on even when they are empty.
  const entries = given.filter(Boolean).map((text): [string, string] => {
    const [, name, value] = /^([A-Za-z_][\w.-]*)(?:=(.*))?$/s.exec(text) ?? [];
    if (name === undefined)
      throw usageError('invalid-option', `${FLAG} needs the name of an arg`, { hint: `Write ${FLAG} NAME=value.` });
    if (value === undefined) {
      if (/^\w+$/.test(name) && context.env[name] !== undefined) return [name, `\${${name}}`];
      throw usageError('unset-variable', `${FLAG} ${name} has no value, and there is no such environment variable`, {
        hint: `Write ${FLAG} ${name}=value.`,
      });
    }
    if (secrets.occurIn(value) || (namesSecret(name) && value.length >= SHORTEST_SECRET)) {
      throw usageError(
        'invalid-option',
        `${FLAG} ${name} seems to hold a secret, which would be stored with the build`,
        {
          hint: `Use the flavor's "secrets" key. If it must be an arg, set the variable ${name} and write ${FLAG} ${name}.`,
        },
      );
    }
    return [name, value.replaceAll('$', () => '$$')];
  });
  return Object.fromEntries(entries);
}

/** The recipe with the overrides that its Dockerfile can see. They count in the fingerprint, even for a volatile arg. */
export function withArgOverrides(recipe: Recipe, overrides: ArgOverrides): Recipe {
  const taken = Object.entries(overrides)
    .filter(([name, text]) => takesArg(recipe, name) && recipe.args[name]?.text !== text)
    .map(([name, text]): [string, Setting] => [name, { text, location: { file: FLAG } }]);
  if (taken.length === 0) return recipe;
  const volatileArgs = Object.entries(recipe.volatileArgs).filter(([name]) => !taken.some(([own]) => own === name));
  return {
    ...recipe,
    args: { ...recipe.args, ...Object.fromEntries(taken) },
    volatileArgs: Object.fromEntries(volatileArgs),
  };
}

/** Refuses an override that would change nothing. */
export function checkArgOverrides(overrides: ArgOverrides, jobs: readonly Job[]): void {
  for (const name of jobs.length > 0 ? Object.keys(overrides) : []) {
    const hint = jobs.map((job) => findOtherFlag(name, job)).find(Boolean);
    if (hint) throw usageError('invalid-option', `${FLAG}: imgbuild sets ${name} itself`, { hint });
    if (jobs.some(({ recipe }) => takesArg(recipe, name))) continue;
    const declared = new Set(jobs.flatMap(({ recipe }) => listDeclaredArgs(recipe.dockerfile)));
    const settable = [...declared].filter((other) => !jobs.some((job) => findOtherFlag(other, job)));
    throw usageError('unused-override', `${FLAG}: no Dockerfile of this build declares the arg ${name}`, {
      hint: suggest(name, settable) ?? `Add "ARG ${name}" to the Dockerfile.`,
    });
  }
}

/** The flag, if it has changed one of these inputs of the job. */
export function listArgOverrides(job: Job, inputs: Inputs, { context }: Run): string[] {
  return listChangedArgs(job, context).some((name) => Object.hasOwn(inputs, `arg ${name}`)) ? [FLAG] : [];
}

/** The changed args that a tag, label or annotation holds. They make another image even if none of its steps reads them. */
export function listPublishedOverrides(job: Job, context: RunContext): string[] {
  const { flavor, stage } = job;
  const changed = listChangedArgs(job, context);
  if (!stage || changed.length === 0) return [];
  const used = [...listUsedValues(flavor, stage), ...listLabelValues(flavor)];
  return changed.filter((name) => used.includes(`args.${name}`));
}

function listChangedArgs({ flavor, arch, recipe }: Job, { env }: RunContext): string[] {
  const own = flavor.recipes.get(arch)?.args ?? {};
  const isChanged = ([name, setting]: [string, Setting]): boolean => {
    if (setting === own[name]) return false;
    const before = Object.hasOwn(own, name) ? own[name] : undefined;
    return new Problems().attempt(() => before && expand(before, env)) !== expand(setting, env);
  };
  return Object.entries(recipe.args)
    .filter(isChanged)
    .map(([name]) => name);
}

function takesArg({ dockerfile }: Recipe, name: string): boolean {
  return IMPLICIT_ARG.test(name) || listDeclaredArgs(dockerfile).includes(name);
}

function findOtherFlag(name: string, { flavor, recipe }: Job): string | undefined {
  if (name === recipe.baseArg && !recipe.namesOwnBase) return 'Use --root-image or --base-image.';
  if (name === 'BUILD_DATE') return 'Use --date.';
  const isOfSource = flavor.sources.some((source) => {
    const { urlRef, release } = sourceArgNames(source);
    return name === urlRef || (name === release && source.release !== undefined);
  });
  return isOfSource ? 'Use --source-overrides, or edit the source manifest.' : undefined;
}
