import { ImgbuildError, usageError } from '../../base/errors.js';
import type { Stage } from '../../base/names/image.js';
import { compareText } from '../../base/text.js';
import { readImageValues } from '../../catalog/facts/image-values.js';
import { Label } from '../../catalog/labels.js';
import { listUsedValues, withFlavorValues } from '../../config/project/flavor-values.js';
import type { Flavor } from '../../config/project/project.js';
import type { ProjectSecrets } from '../../config/project/secrets.js';
import { OCI_PREFIX } from '../../config/tags/labels.js';
import { render } from '../../config/tags/render.js';
import { UnusableValue, valueKey, type Values } from '../../config/tags/values.js';
import { imageLabels, type PlatformImage } from '../../oci/image.js';
import type { Annotations } from '../../oci/manifest.js';
import type { Run } from '../../run/run.js';
import type { ReleaseRequest } from '../write/plan.js';
import type { Refusal } from '../write/refusal.js';
import { selectImages } from '../write/selection.js';

/** What a release's images give to its tags and its index. */
export interface ReleaseValues extends Pick<ReleaseRequest, 'readSources'> {
  readonly values: Values;
  readonly annotations?: Annotations;
  readonly refusals: readonly Refusal[];
}

/** Reads nothing for a flavor that has no annotations and uses no values. */
export async function readReleaseValues(
  run: Run,
  { flavor, stage }: { readonly flavor: Flavor; readonly stage: Stage },
  { readSources, archs }: Pick<ReleaseRequest, 'readSources' | 'archs'>,
  secrets: ProjectSecrets,
): Promise<ReleaseValues> {
  const names = listUsedValues(flavor, stage);
  const nothing = { readSources, values: {}, refusals: [] };
  if (names.length === 0 && Object.keys(flavor.annotations).length === 0) return nothing;
  try {
    const sources = await readSources();
    const { images } = selectImages(sources, archs, {});
    if (images.length === 0) return nothing;
    const found = await readImageValues(run.staging, flavor, names, images);
    const values = withFlavorValues(flavor, found.values);
    const secret = names.filter(
      (name) => secrets.occurIn(values[name] ?? '') && !secrets.isHarmless(flavor.name, valueKey(name)),
    );
    const refusals: Refusal[] = [
      ...found.unread.map((name) => ({
        code: 'value-unread',
        message: `{{${name}}} has not been read from this build`,
        hint: `Run "imgbuild flavor ${flavor.name}", which does not rebuild an unchanged image.`,
      })),
      ...found.disputed.map(({ name, text }) => ({
        code: 'values-differ',
        message: `{{${name}}} is ${secrets.redactor([])(text)}, and a tag or annotation must be true of every architecture`,
        hint: 'Make the images agree, or use a fact whose "match" picks the part that they share.',
      })),
      ...secret.map((name) => ({
        code: 'holds-secret',
        message: `{{${name}}} holds a secret`,
        hint: 'Use another value.',
      })),
    ];
    if (refusals.length > 0) return { ...nothing, refusals };
    const annotations = await renderAnnotations(flavor, stage, values, images);
    const exposed = Object.entries(annotations).filter(
      ([name, text]) => secrets.occurIn(text) && !secrets.isHarmless(flavor.name, name),
    );
    for (const [name] of exposed)
      refusals.push({
        code: 'holds-secret',
        message: `the annotation ${name} holds a password or a secret`,
        hint: 'Remove it.',
      });
    return { values, annotations, refusals, readSources: () => Promise.resolve(sources) };
  } catch (error) {
    if (!(error instanceof ImgbuildError) || error.kind === 'usage') throw error;
    // This release fails, and other flavors go on.
    return { ...nothing, readSources: () => Promise.reject(error) };
  }
}

/** The date and the commit are those of the build, so an unchanged image keeps its index, and a rollback still knows it. */
async function renderAnnotations(
  flavor: Flavor,
  stage: Stage,
  values: Values,
  images: readonly PlatformImage[],
): Promise<Annotations> {
  const [labels = {}] = images
    .map(imageLabels)
    .sort((left, right) => compareText(right[Label.date] ?? '', left[Label.date] ?? ''));
  const date = labels[Label.date] ?? images[0]?.config.created?.slice(0, 10) ?? '';
  const sha = labels[`${OCI_PREFIX}revision`];
  const facts = { flavor: flavor.name, stage, values, date, checkout: { sha: sha === '' ? undefined : sha } };
  const annotations: Record<string, string> = {};
  for (const [name, template] of Object.entries(flavor.annotations)) {
    annotations[name] = await render(template, facts).catch((error: unknown) => {
      if (!(error instanceof UnusableValue || error instanceof ImgbuildError)) throw error;
      throw usageError('invalid-file', `the annotation ${name} has no value: ${error.message}`, {
        hint: error instanceof UnusableValue ? 'Use the whole value.' : 'Build the image in a git checkout.',
        location: flavor.locate('annotations', name),
      });
    });
  }
  return annotations;
}
