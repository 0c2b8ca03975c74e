import { dockerfileOf, familyFiles, pushBase, repositoriesAt } from '../support/family.js';
import { Repo } from '../support/git.js';
import { startGithub } from '../support/github.js';
import type { Files } from '../support/project.js';
import { startRegistry } from '../support/registry.js';
import { configAt, platformsAt, tagsAt } from '../support/skopeo.js';
import { Act, type Trigger } from './act.js';

export type ProjectFixture = Awaited<ReturnType<typeof openSite>>;

const action = (run: string) => ({ runs: { using: 'composite', steps: [{ shell: 'bash', run }] } });

/** The family base, jax and gemma in the folder `images` of a repository, with an empty registry and a GitHub. */
export async function openSite(upstream: Repo, pin: string) {
  const [registry, github] = await Promise.all([startRegistry(), startGithub()]);
  const { host } = registry;
  const junit = '<testsuite><testcase name="a"/></testsuite>';
  const unit = {
    host: ['sh', '-c', `echo '${junit}' >"$IMGBUILD_RESULTS/12:30.xml"`],
    matrix: { GPU: ['a100', 'h100: $(x)'] },
    runner: ['gpu', '{{GPU}}'],
  };
  const shape = {
    base: { priority: 800 },
    jax: { parent: 'base', priority: 1000, sources: ['lib'], runner: { amd64: 'big' }, tests: { unit } },
    gemma: {
      parent: 'jax',
      arch: ['amd64'],
      tests: { smoke: { run: ['grep', 'gemma', '/installed'], network: 'none' } },
    },
  };
  const family: Files = {
    ...familyFiles(shape, await pushBase(host), {
      repositories: repositoriesAt(host),
      retention: { dated: '36500d' },
      ci: { setup: './ci/setup', afterReport: './ci/after' },
    }),
    'manifest.yaml': { lib: { url: upstream.path, latest_verified_commit: pin } },
    'dockerfiles/jax.Dockerfile': dockerfileOf('jax', shape.jax).replace(
      'COPY',
      'COPY --from=sources / /sources/\nCOPY',
    ),
  };
  const project = new Repo({
    ...Object.fromEntries(Object.entries(family).map(([name, content]) => [`images/${name}`, content])),
    'ci/setup/action.yml': action('echo "set up, fork=$IMGBUILD_FORK, logins in ${DOCKER_CONFIG#"$RUNNER_TEMP"}"'),
    'ci/after/action.yml': action('echo "real=$IMGBUILD_PUBLISH"; ls -R "$IMGBUILD_REPORT"'),
  });
  await project.json('-C images ci github');
  project.commit({}, 'Add the workflows');
  const origin = project.withOrigin();
  const act = new Act();
  Object.assign(project.env!, github.env);

  return {
    registry,
    host,
    github,
    project,
    origin,
    push(files: Files): void {
      project.git('pull', '--ff-only');
      project.commit(files);
      project.git('push');
    },
    trigger: (file: string, trigger: Trigger) => act.run(file, origin, github, trigger),
    /** Each release tag's platforms, with the commits that their labels hold. */
    async releases(prefix = '') {
      const found: Record<string, object> = {};
      for (const name of ['mealkit', 'final']) {
        const tags = (await tagsAt(`${host}/${prefix}${name}`)).filter((tag) => !tag.startsWith('sha256-'));
        for (const tag of tags) {
          const ref = `${host}/${prefix}${name}:${tag}`;
          const images = (await platformsAt(ref)).map(async (arch) => {
            const labels = Object.entries<string>((await configAt(ref, arch)).config.Labels);
            const own = labels.filter(([key]) => !key.startsWith('org.opencontainers.')).join(' ');
            return [arch, [...new Set(own.match(/\b[0-9a-f]{40}\b/g))]];
          });
          found[`${name}:${tag}`] = Object.fromEntries(await Promise.all(images));
        }
      }
      return found;
    },
    async close(): Promise<void> {
      await Promise.all([registry.stop(), github.stop()]);
      for (const folder of [project, origin, act]) folder.remove();
    },
  };
}
