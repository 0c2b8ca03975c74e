import type { Project } from '../config/project/project.js';
import { defaultRunner } from './runners.js';
import { ACTION_FOLDER, githubAction, usesGhcr } from './setup-action.js';
import { signingPermissions, withSigning } from './signing.js';
import { expression, literal, runsOn, type Yaml } from './syntax.js';

type Permissions = Readonly<Record<string, string>>;

interface JobOutline {
  readonly name: string;
  readonly runsOn?: string | readonly string[];
  readonly needs?: readonly string[];
  readonly if?: string;
  /** Without it, the job uses no registry, and so gets no login, secrets or set-up. */
  readonly packages?: 'read' | 'write';
  readonly permissions?: Permissions;
  /** It writes real tags, or deletes them, when this expression holds. */
  readonly exclusiveWhen?: string;
  readonly checkout?: Yaml;
  /** The pattern of the artifacts that it reads. They are merged into one folder, so no two may hold the same path. */
  readonly download?: string;
  /** A fork's run has no secrets, so logging in would fail. */
  readonly isUntrusted?: boolean;
  readonly extra?: Yaml;
  readonly steps: readonly Yaml[];
}

/** The pieces that both workflows are made of. */
export class JobBuilder {
  readonly project: Project;
  /** The project's folder within the repository. */
  readonly #folder: string;
  readonly #usesGhcr: boolean;

  constructor(project: Project, folder: string) {
    this.project = project;
    this.#folder = folder;
    this.#usesGhcr = usesGhcr(project);
  }

  get defaults(): Yaml {
    return { run: { shell: 'bash', 'working-directory': literal(this.#folder) || undefined } };
  }

  job(outline: JobOutline): Yaml {
    const { name, needs, packages, permissions, exclusiveWhen, checkout, download, isUntrusted, extra, steps } =
      outline;
    const { ci } = this.project;
    const isTrusted = packages !== undefined && !isUntrusted;
    const secrets = isTrusted ? (ci.secrets ?? []) : [];
    const own: Permissions = { contents: 'read', ...(this.#usesGhcr && isTrusted && { packages }), ...permissions };
    const added = Object.entries(isTrusted ? (ci.permissions ?? {}) : {}).filter(([scope]) => own[scope] !== 'write');
    const group =
      exclusiveWhen === 'true'
        ? 'imgbuild-release'
        : expression(`(${exclusiveWhen ?? ''}) && 'imgbuild-release' || format('imgbuild-mock-{0}', github.run_id)`);
    const prepare = (inputs: Yaml): Yaml => ({
      uses: `./${ACTION_FOLDER}`,
      with: Object.values(inputs).some((value) => value !== undefined) ? inputs : undefined,
    });
    const inputs = { download, ghcr: this.#usesGhcr && !isTrusted ? false : undefined };
    // The user's action is a step of the job itself: nested in ours, its own clean-up steps would get the wrong inputs.
    const preparation =
      ci.setup === undefined || packages === undefined
        ? [prepare(inputs)]
        : [
            prepare({ part: 'before-setup' }),
            { uses: ci.setup, env: isUntrusted && { IMGBUILD_FORK: 'true' } },
            prepare({ part: 'after-setup', ...inputs }),
          ];
    return {
      name,
      needs,
      if: outline.if && expression(outline.if),
      'runs-on': outline.runsOn ?? runsOn(defaultRunner(this.project)),
      permissions: { ...own, ...Object.fromEntries(added), ...(exclusiveWhen && signingPermissions(this.project)) },
      concurrency: exclusiveWhen && { group, 'cancel-in-progress': false, queue: ci.queue ? 'max' : undefined },
      env:
        secrets.length > 0
          ? Object.fromEntries(secrets.map((secret) => [secret, expression(`secrets.${secret}`)]))
          : undefined,
      ...extra,
      steps: [
        { uses: githubAction(this.project, 'checkout'), with: { 'persist-credentials': false, ...checkout } },
        ...preparation,
        ...(exclusiveWhen ? withSigning(this.project, steps, exclusiveWhen) : steps),
      ],
    };
  }

  upload(name: string, folder: string): Yaml {
    return {
      if: expression('!cancelled()'),
      uses: githubAction(this.project, 'upload-artifact'),
      with: { name, path: `${expression('runner.temp')}/${folder}`, overwrite: true },
    };
  }

  /** GitHub drops an output that holds the text of a secret, and the jobs that wait for it would be skipped in silence. */
  lostOutputJob(job: string, output: string): Yaml {
    const cause = `GitHub dropped the list of jobs from the ${job} job, because it contains the value of a secret.`;
    const remedy = 'A secret must not be a short word, such as the name of a flavor, or JSON on several lines.';
    return {
      name: 'the list of jobs is missing',
      needs: [job],
      if: expression(`needs.${job}.result == 'success' && !needs.${job}.outputs.${output}`),
      'runs-on': runsOn(defaultRunner(this.project)),
      // Nothing is checked out, so the project's folder is not there.
      steps: [{ 'working-directory': '.', run: `echo '::error::${cause} ${remedy}'; exit 1` }],
    };
  }
}
