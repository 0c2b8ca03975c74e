import * as z from 'zod';
import { canonicalJson } from '../base/canonical-json.js';
import { parseObject } from '../oci/parse-manifest.js';
import { Label, type Labels } from './labels.js';

const exposureSchema = z.object({
  flavor: z.string(),
  /** `history` stands for any part of an image whose origin is not known. */
  kind: z.enum(['arg', 'label', 'Dockerfile', 'history']),
  name: z.string(),
});
const labelSchema = z.object({ in: z.array(exposureSchema) });

/** A setting through which a secret gets into an image. It never has the value. */
export type Exposure = z.output<typeof exposureSchema>;

export function exposureLabel(exposures: readonly Exposure[]): Labels {
  return { [Label.exposures]: exposures.length > 0 ? canonicalJson({ in: exposures }) : '' };
}

/** Undefined if the image's build did not check for secrets. */
export function exposuresIn(labels: Labels): Exposure[] | undefined {
  const text = labels[Label.exposures];
  return text === '' ? [] : labelSchema.safeParse(parseObject(text ?? '')).data?.in;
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
