import { run } from './cli.js';
import type { Files } from './project.js';

export interface Member {
  parent?: string;
  arch?: string[];
  priority?: number;
  perArch?: boolean;
}

/** The shape of the JAX family: 11 flavors, 38 images, 21 indexes. */
export const JAX_SHAPE: Record<string, Member> = {
  base: { priority: 800 },
  jax: { parent: 'base', priority: 1000 },
  triton: { parent: 'jax', arch: ['amd64'] },
  equinox: { parent: 'jax' },
  maxtext: { parent: 'jax', perArch: true },
  levanter: { parent: 'jax' },
  'upstream-t5x': { parent: 'jax', perArch: true },
  'upstream-pax': { parent: 'jax', perArch: true },
  t5x: { parent: 'upstream-t5x' },
  pax: { parent: 'upstream-pax' },
  gemma: { parent: 'jax', arch: ['amd64'] },
};

/** Three levels: 10 images. */
export const SMALL_SHAPE: Record<string, Member> = {
  base: { priority: 800 },
  jax: { parent: 'base', priority: 1000 },
  maxtext: { parent: 'jax' },
};

/** Busybox for both architectures, from the rig. */
export function baseImage(): string {
  const image = process.env.RIG_BASE_IMAGE;
  if (!image) throw new Error('Run the tests under scripts/rig/run.sh --tools.');
  return image;
}

/** Copies the base into a registry, and gives its name there. */
export async function pushBase(host: string, name = 'busybox:base'): Promise<string> {
  const source = baseImage().startsWith('oci:') ? baseImage() : `docker://${baseImage()}`;
  await run('skopeo', ['copy', '--all', '--dest-tls-verify=false', source, `docker://${host}/${name}`]);
  return `${host}/${name}`;
}

export function repositoriesAt(prefix: string): Record<'staging' | 'mealkit' | 'final', string> {
  return { staging: `${prefix}/staging`, mealkit: `${prefix}/mealkit`, final: `${prefix}/final` };
}

/** A mealkit gathers dockerfiles/<name>.txt, and a final "installs" all that was gathered. */
export function dockerfileOf(name: string, { parent }: Member): string {
  const start = 'ARG BASE_IMAGE\nFROM ${BASE_IMAGE}';
  if (!parent) return `${start}\nCOPY ${name}.txt /kits/\nCMD ["uname", "-m"]\n`;
  return `${start} AS mealkit\nCOPY ${name}.txt /kits/\n\nFROM mealkit AS final\nRUN cat /kits/* >/installed\n`;
}

/** A whole project. `settings` go into imgbuild.yaml. */
export function familyFiles(shape: Record<string, Member>, image: string, settings: object = {}): Files {
  const files: Files = { 'imgbuild.yaml': { build: { network: 'host' }, ...settings } };
  for (const [name, member] of Object.entries(shape)) {
    const { perArch, ...keys } = member;
    const byArch = { amd64: `dockerfiles/${name}.amd64.Dockerfile`, arm64: `dockerfiles/${name}.arm64.Dockerfile` };
    files[`flavors/${name}.yaml`] = {
      ...(keys.parent ? {} : { image }),
      ...keys,
      ...(perArch && { dockerfile: byArch }),
    };
    files[`dockerfiles/${name}.txt`] = `${name}\n`;
    for (const file of perArch ? Object.values(byArch) : [`dockerfiles/${name}.Dockerfile`])
      files[file] = dockerfileOf(name, member);
  }
  return files;
}
