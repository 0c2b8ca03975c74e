import { listChannelTargets } from '../config/project/channels.js';
import type { Project } from '../config/project/project.js';
import { expression, literal, type Yaml } from './syntax.js';

export const ACTION_FOLDER = '.github/actions/imgbuild';
export const PACKAGE_FILE = 'imgbuild.tgz';

const ACTION_VERSIONS = { checkout: 'v5', 'setup-node': 'v5', 'upload-artifact': 'v6', 'download-artifact': 'v7' };

/** The runner's own logins, plugins and builders stay available, but a login or logout stays within the job. */
const OWN_DOCKER_CONFIG = `shared=\${DOCKER_CONFIG:-$HOME/.docker}
own=$(mktemp -d "$RUNNER_TEMP/docker.XXXXXX")
shopt -s nullglob
for entry in "$shared"/*; do
  if [[ $entry == */config.json ]]; then cp "$entry" "$own"; else ln -s "$entry" "$own"; fi
done
echo "DOCKER_CONFIG=$own" >>"$GITHUB_ENV"
`;

/** A runner that keeps its disk installs each version once. The link appears only when the install is whole. */
const INSTALL_COPY = `package=$GITHUB_ACTION_PATH/${PACKAGE_FILE}
tool=$RUNNER_TOOL_CACHE/imgbuild-$(git hash-object "$package")
if [[ ! -e $tool ]]; then
  mkdir -p "$RUNNER_TOOL_CACHE"
  fresh=$(mktemp -d "$tool.XXXXXX")
  npm install --global --prefix "$fresh" --ignore-scripts --no-audit --no-fund "$package"
  ln -sfn "$fresh" "$tool"
fi
echo "$tool/bin" >>"$GITHUB_PATH"
`;

/** Where the jobs get imgbuild: the copy beside the action, `ci.install`, or the project's own package.json. */
export type Install = 'copy' | 'setting' | 'dependency';

export function githubAction({ ci }: Project, name: keyof typeof ACTION_VERSIONS): string {
  return `actions/${name}@${ci.actions?.[name] ?? ACTION_VERSIONS[name]}`;
}

export function usesGhcr({ flavors, staging, build }: Project): boolean {
  const targets = [...flavors.values()].flatMap((flavor) => [
    ...flavor.targets.mealkit,
    ...flavor.targets.final,
    ...listChannelTargets(flavor),
  ]);
  const repositories = [staging, ...targets.map(({ repository }) => repository)];
  return (
    repositories.some((repository) => repository.kind === 'registry' && repository.host === 'ghcr.io') ||
    build.cache?.text.startsWith('ghcr.io/') === true
  );
}

/** The steps that every job starts with. `folder` is the project's, within the repository. */
export function setupAction(project: Project, folder: string, install: Install): Yaml {
  const { ci } = project;
  const hasSetup = ci.setup !== undefined;
  const unless = (part: string, ...more: string[]): Yaml => ({
    if: [...(hasSetup ? [`inputs.part != '${part}'`] : []), ...more].join(' && ') || undefined,
  });
  const inProject = { 'working-directory': literal(folder) || undefined };
  const installs: Record<Install, Yaml> = {
    copy: { run: INSTALL_COPY },
    setting: { ...inProject, env: { PACKAGE: literal(ci.install ?? '') }, run: 'npm install --global "$PACKAGE"' },
    dependency: { ...inProject, run: 'npm ci\necho "$PWD/node_modules/.bin" >>"$GITHUB_PATH"\n' },
  };
  const login = {
    name: 'Log in to GHCR',
    ...unless('before-setup', "inputs.ghcr == 'true'"),
    shell: 'bash',
    env: { TOKEN: expression('github.token') },
    run: 'docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$TOKEN"',
  };
  return {
    name: 'Set up imgbuild',
    description: 'The steps that the jobs of the imgbuild workflows start with.',
    inputs: {
      download: { description: 'The pattern of the artifacts to download into $RUNNER_TEMP/run', default: '' },
      ghcr: usesGhcr(project) ? { description: 'Whether to log in to GHCR', default: 'true' } : undefined,
      part: hasSetup ? { description: 'Run only the steps before-setup, or after-setup', default: '' } : undefined,
    },
    runs: {
      using: 'composite',
      steps: [
        {
          name: 'Give this job its own Docker logins',
          ...unless('after-setup'),
          shell: 'bash',
          run: OWN_DOCKER_CONFIG,
        },
        {
          ...unless('after-setup'),
          uses: githubAction(project, 'setup-node'),
          with: { 'node-version': 22, 'package-manager-cache': false },
        },
        // After the user's set-up, which may provide what these need: Docker, or a login to an npm registry.
        { name: 'Install imgbuild', ...unless('before-setup'), shell: 'bash', ...installs[install] },
        ...(usesGhcr(project) ? [login] : []),
        {
          if: "inputs.download != ''",
          uses: githubAction(project, 'download-artifact'),
          with: {
            pattern: expression('inputs.download'),
            'merge-multiple': true,
            path: `${expression('runner.temp')}/run`,
          },
        },
      ],
    },
  };
}
