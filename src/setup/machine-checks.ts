import { realpath } from 'node:fs/promises';
import { homedir } from 'node:os';
import path from 'node:path';
import { groupBy, unique } from '../base/collections.js';
import type { RunContext } from '../base/events.js';
import { unlessMissing } from '../base/files/read.js';
import { linuxPlatform, type Arch } from '../base/names/platform.js';
import type { Project } from '../config/project/project.js';
import { statePath } from '../config/project/state-folder.js';
import { expand } from '../config/project/variables.js';
import { buildx, inspectBuilder } from '../adapters/docker/buildx.js';
import { connectEngine, type Engine } from '../adapters/docker/engine.js';
import { check, type Check, type CheckResult } from './check.js';

const INSTALL_BUILDX = 'Install Docker with buildx 0.13 or later: https://docs.docker.com/go/buildx/';

export async function checkMachine(project: Project | undefined, context: RunContext): Promise<Check[]> {
  const connecting = connectEngine(context);
  const [engine, plugin] = await Promise.all([
    check('engine', async () => {
      const { product, version, arch } = await connecting;
      const limits =
        product === 'Podman' ? ', which runs tests and loads images, but builds need a BuildKit builder' : '';
      return { status: 'ok', message: `${product} ${version} on ${arch}${limits}` };
    }),
    check('buildx', () => examineBuildx(context)),
  ]);
  const checks = [engine, plugin];
  const connected = engine.status === 'ok' ? await connecting : undefined;
  if (connected?.product === 'Docker') checks.push({ name: 'image store', ...imageStoreFinding(connected, project) });
  if (connected?.isSnap && project) checks.push({ name: 'snap', ...(await examineSnap(project, context)) });
  if (plugin.status !== 'ok') return checks;

  const archs = project ? unique([...project.flavors.values()].flatMap(({ arch }) => arch)) : ['amd64', 'arm64'];
  for (const [setting, served] of groupBy(archs, (arch) => project?.build.builders[arch])) {
    if (!setting && engine.status !== 'ok') continue;
    const examine = (arch: Arch): Promise<CheckResult> =>
      examineBuilder(setting && expand(setting, context.env), arch, context);
    checks.push(...(await Promise.all(served.map((arch) => check(arch, () => examine(arch))))));
  }
  return checks;
}

/** Distributions give buildx odd version strings, so its flags are what counts. */
async function examineBuildx(context: RunContext): Promise<CheckResult> {
  const [version, help] = await Promise.all([buildx(['version'], context), buildx(['build', '--help'], context)]);
  if (version.exitCode !== 0)
    return { status: 'problem', message: 'the buildx plugin is missing', fix: INSTALL_BUILDX };
  if (version.stdout.startsWith('buildah')) {
    return {
      status: 'problem',
      message: '"docker" is Podman, whose buildx is Buildah. Every command works with it, except those that build',
      fix: 'To build, install Docker\'s own client and buildx. To test and load, set DOCKER_HOST to the socket of "podman system service".',
    };
  }
  const message = version.stdout.trim().split(/\s+/)[1] ?? 'found';
  const isRecent = ['--build-context', '--metadata-file', '--annotation'].every((flag) => help.stdout.includes(flag));
  return isRecent
    ? { status: 'ok', message }
    : { status: 'problem', message: `${message} is too old`, fix: INSTALL_BUILDX };
}

function imageStoreFinding({ imageStore }: Engine, project: Project | undefined): CheckResult {
  if (imageStore === 'containerd') return { status: 'ok', message: imageStore };
  if (!project?.build.cache) return { status: 'ok', message: 'classic, which writes gzip and no provenance' };
  return {
    status: 'warning',
    message: 'classic, which cannot write build.cache, so imgbuild starts a docker-container builder from Docker Hub',
    fix: 'Set "features": {"containerd-snapshotter": true} in daemon.json, or name a builder in build.builders.',
  };
}

/** A snap sees the home folder, apart from the hidden entries directly in it. */
async function examineSnap(project: Project, { env }: RunContext): Promise<CheckResult> {
  const home = env.HOME ?? homedir();
  const inside = path.relative((await unlessMissing(realpath(home))) ?? home, statePath(project));
  if (!inside.startsWith('.')) return { status: 'ok', message: 'Docker is a snap, and can read this project' };
  return {
    status: 'warning',
    message: `Docker is a snap, which by default cannot read ${statePath(project)}`,
    fix: `Move the project to a folder inside ${home} that is not hidden.`,
  };
}

async function examineBuilder(name: string | undefined, arch: Arch, context: RunContext): Promise<CheckResult> {
  const { driver = '', platforms, error } = await inspectBuilder(name, context);
  const builder = name ? `the builder ${name}` : 'the current builder';
  if (error !== undefined) {
    return {
      status: 'problem',
      message: `${builder}: ${error}`,
      fix: 'Start the builder, or create it with "docker buildx create". "docker buildx ls" lists your builders.',
    };
  }
  if (platforms.length === 0) {
    return {
      status: 'warning',
      message: `${builder} is not running`,
      fix: `Start it with "docker buildx inspect --bootstrap ${name ?? ''}".`,
    };
  }
  if (platforms.includes(linuxPlatform(arch))) {
    return {
      status: 'ok',
      message: `${platforms[0] === linuxPlatform(arch) ? 'native' : 'emulated'} on ${builder} (${driver})`,
    };
  }
  const fix = `Install QEMU emulation (the package qemu-user-static), or name a native builder in build.builders.${arch}.`;
  return { status: 'problem', message: `${builder} cannot run ${arch} programs`, fix };
}
