import type { Member } from '../../test/support/family.js';

export type Shape = Record<string, Member>;

export interface Image {
  /** `<flavor>-<stage>-<arch>` */
  name: string;
  flavor: string;
  stage: 'mealkit' | 'final';
  arch: string;
  /** The image that it adds layers to. */
  below?: Image;
}

/** Parents come first. */
export function imagesOf(shape: Shape): Image[] {
  const images: Image[] = [];
  for (const [flavor, { parent, arch: archs = ['amd64', 'arm64'] }] of Object.entries(shape)) {
    for (const arch of archs) {
      let below = images.find((image) => image.flavor === parent && image.arch === arch);
      for (const stage of parent ? (['mealkit', 'final'] as const) : (['final'] as const)) {
        below = { name: `${flavor}-${stage}-${arch}`, flavor, stage, arch, below };
        images.push(below);
      }
    }
  }
  return images;
}

/** Several families side by side that share nothing. */
export function repeatShape(shape: Shape, times: number): Shape {
  const copy = (index: number) =>
    Object.entries(shape).map(([name, member]) => [
      `${name}-v${index}`,
      { ...member, parent: member.parent && `${member.parent}-v${index}` },
    ]);
  return Object.fromEntries(Array.from({ length: times }, (_, index) => copy(index)).flat());
}
