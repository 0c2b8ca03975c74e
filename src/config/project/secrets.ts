import { unique } from '../../base/collections.js';
import type { Environment } from '../../base/events.js';
import { readText } from '../../base/files/read.js';
import { findLogins, listUrlSecrets } from '../../base/names/url.js';
import { namesSecret, redactor, SHORTEST_SECRET, type Redact } from '../../base/redact.js';
import type { Project } from './project.js';
import { userPath } from './recipes.js';
import { expandDefaults, keyVariable, listVariables, type Setting } from './variables.js';

const MAX_SECRET_BYTES = 100_000;

/** Decides what counts as a secret in one project. Without a project, only the passwords in URLs do. */
export class ProjectSecrets {
  readonly #project?: Project;
  readonly #env: Environment;
  readonly #variables: ReadonlySet<string>;
  /** Known to be secret. */
  readonly #values: readonly string[];
  /** Likely to be secret, which is enough to mask them. */
  readonly #guesses: readonly (string | undefined)[];

  constructor(project?: Project, env: Environment = {}, fileContents: readonly string[] = []) {
    const flavors = [...(project?.flavors.values() ?? [])];
    const declared = [
      ...(project?.secretEnv ?? []),
      ...[keyVariable(project?.sign?.key?.text ?? '') ?? []].flat(),
      ...flavors.flatMap(({ secrets }) => Object.values(secrets).flatMap((secret) => secret.env ?? [])),
    ];
    const urls = [
      ...[...(project?.manifest.sources.values() ?? [])].flatMap(({ url = '', mirrorUrl = '' }) => [url, mirrorUrl]),
      ...flavors.flatMap(({ contexts }) => Object.values(contexts)),
    ];
    const given = [...declared.map((name) => env[name] ?? ''), ...fileContents];
    this.#project = project;
    this.#env = env;
    // A workflow's secrets often include a user's or a host's name, so their values prove nothing elsewhere.
    this.#variables = new Set([...declared, ...(project?.ci.secrets ?? [])]);
    this.#values = unique([...given, ...urls.flatMap(listUrlSecrets)].map((value) => value.trim())).filter(
      (value) => value.length >= SHORTEST_SECRET,
    );
    this.#guesses = [
      ...given.flatMap(listUrlSecrets),
      ...[...this.#variables, ...Object.keys(env).filter(namesSecret)].map((name) => env[name]),
    ];
  }

  static async read(project: Project, env: Environment): Promise<ProjectSecrets> {
    const files = [...project.flavors.values()].flatMap(({ secrets }) =>
      Object.values(secrets).flatMap(({ file }) => file ?? []),
    );
    // A missing file is reported by the build that needs it.
    const read = (file: string): Promise<string | undefined> =>
      readText(userPath(project.root, file), { maxBytes: MAX_SECRET_BYTES }).catch(() => undefined);
    const contents = await Promise.all(unique(files).map(read));
    return new ProjectSecrets(
      project,
      env,
      contents.filter((content) => content !== undefined),
    );
  }

  /** Masks the project's secrets and these. */
  redactor(others: readonly (string | undefined)[]): Redact {
    return redactor([...this.#values, ...this.#guesses, ...others]);
  }

  /** Whether the text has a declared secret's value, or a URL with a password. */
  occurIn(text: string): boolean {
    return this.valuesOccurIn(text) || findLogins(text).length > 0;
  }

  valuesOccurIn(text: string): boolean {
    return this.#values.some((value) => text.includes(value) || text.includes(encodeURIComponent(value)));
  }

  /** Whether the arg took this value from a secret variable. It needs no environment, so any machine can tell. */
  feed(name: string, setting: Setting, value: string): boolean {
    const variables = listVariables(setting);
    if (variables.length === 0 || expandDefaults(setting).startsWith(value)) return false;
    if (variables.some((variable) => this.#variables.has(variable))) return true;
    return value.length >= SHORTEST_SECRET && [name, ...variables].some(namesSecret);
  }

  /** The secrets in this machine's environment that the arg would take. */
  listFedValues(name: string, setting: Setting): string[] {
    return listVariables(setting)
      .filter((variable) => this.#variables.has(variable) || [name, variable].some(namesSecret))
      .map((variable) => this.#env[variable] ?? '')
      .filter((value) => value.length >= SHORTEST_SECRET && this.feed(name, setting, value));
  }

  isHarmless(flavor: string, name: string): boolean {
    return this.#project?.flavors.get(flavor)?.harmless.includes(name) ?? false;
  }
}

/** For a Dockerfile's text, where `https://user:$TOKEN@host` has only the name of a password. */
export function hasWrittenLogin(text: string): boolean {
  return findLogins(text).some(({ user, password }) => !/[$`]|%s|\{\w*\}/.test(password || user));
}
