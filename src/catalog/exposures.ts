import { canonicalJson } from '../base/canonical-json.js';
import { isObject, parseObject } from '../oci/parse-manifest.js';
import { Label, type Labels } from './labels.js';

/** `history` stands for any part of an image whose origin is not known. */
const KINDS = ['arg', 'label', 'Dockerfile', 'history'] as const;

/** A setting through which a secret gets into an image. It never has the value. */
export interface Exposure {
  readonly flavor: string;
  readonly kind: (typeof KINDS)[number];
  readonly name: string;
}

export function exposureLabel(exposures: readonly Exposure[]): Labels {
  return { [Label.exposures]: exposures.length > 0 ? canonicalJson({ in: exposures }) : '' };
}

/** Undefined if the image's build did not check for secrets. */
export function exposuresIn(labels: Labels): Exposure[] | undefined {
  const text = labels[Label.exposures];
  const listed = text === '' ? [] : parseObject(text ?? '')?.in;
  if (!Array.isArray(listed) || !listed.every(isExposure)) return undefined;
  return listed.map(({ flavor, kind, name }) => ({ flavor, kind, name }));
}

/** Not a schema, because a publish with no project would load that library for this alone. */
function isExposure(value: unknown): value is Exposure {
  const { flavor, kind, name } = isObject(value) ? value : {};
  return typeof flavor === 'string' && typeof name === 'string' && KINDS.some((known) => known === kind);
}

export function distinctExposures(exposures: readonly Exposure[]): Exposure[] {
  return [...new Map(exposures.map((exposure) => [canonicalJson(exposure), exposure])).values()];
}

export function describeExposure({ flavor, kind, name }: Exposure): { message: string; hint: string } {
  if (kind === 'history') {
    return {
      message: `the history or the settings of ${flavor}'s image hold a password or a secret`,
      hint: 'Build it again with "imgbuild flavor", and replace the secret if the image was ever shared.',
    };
  }
  const message = `the ${kind} ${name} of ${flavor} holds a password or a secret, which anyone who pulls the image could read`;
  if (name.startsWith('URLREF_'))
    return { message, hint: 'Build it again with "imgbuild flavor", which keeps the login out of the image.' };
  return {
    message,
    hint: `Pass it with the flavor's "secrets" key, and build again. If it is no secret, add "harmless: [${name}]" to the file of the flavor ${flavor}.`,
  };
}
