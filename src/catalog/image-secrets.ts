import { lineage } from '../config/project/graph.js';
import type { Flavor } from '../config/project/project.js';
import { hasWrittenLogin, type ProjectSecrets } from '../config/project/secrets.js';
import { imageLabels, type PlatformImage } from '../oci/image.js';
import { distinctExposures, exposuresIn, type Exposure } from './exposures.js';
import { Label } from './labels.js';

/**
 * Where a built image holds a secret that is not declared harmless: what its build noted in its label, and what its
 * config shows now. A secret may have been declared since, and an image without the label was never checked.
 */
export function findExposures(image: PlatformImage, secrets: ProjectSecrets, flavor?: Flavor): Exposure[] {
  const labels = imageLabels(image);
  const own = flavor?.name ?? labels[Label.flavor];
  if (own === undefined) return [];
  const noted = exposuresIn(labels);
  const flavors = flavor ? lineage(flavor) : [];
  const steps = [image.config.history ?? []].flat().map((step) => step.created_by ?? '');
  const holdsSecret = (text: string): boolean => secrets.valuesOccurIn(text) || (!noted && hasWrittenLogin(text));
  const settings = flavors.flatMap((each) =>
    [...each.recipes.values()].flatMap(({ args, volatileArgs }) =>
      Object.entries({ ...args, ...volatileArgs }).map(([name, setting]) => ({ flavor: each.name, name, setting })),
    ),
  );
  const found = [...(noted ?? [])];
  const explained: string[] = [];

  for (const [name, value] of steps.flatMap(readArgStep)) {
    const setters = settings.filter((each) => each.name === name);
    const fed = setters.find(({ setting }) => secrets.feed(name, setting, value));
    const setter = fed ?? setters[0];
    const isSecret = noted ? secrets.valuesOccurIn(value) : secrets.occurIn(value);
    if (!(fed ?? isSecret) || !(setter ?? name.startsWith('URLREF_'))) continue;
    found.push({ flavor: setter?.flavor ?? own, kind: 'arg', name });
    explained.push(value);
  }
  for (const each of flavors) {
    for (const name of Object.keys(each.labels).filter((label) => holdsSecret(labels[label] ?? ''))) {
      found.push({ flavor: each.name, kind: 'label', name });
      explained.push(labels[name] ?? '');
    }
  }
  if (!noted) {
    const texts = [...steps, ...(image.config.config?.Env ?? []), ...Object.values(labels)];
    // A step such as ENV or ADD has an arg's value without its name.
    for (const { flavor: setter, name, setting } of settings) {
      const held = secrets.listFedValues(name, setting).filter((value) => texts.some((text) => text.includes(value)));
      if (held.length > 0) found.push({ flavor: setter, kind: 'arg', name });
      explained.push(...held);
    }
    const rest = texts.map((text) => explained.reduce((left, value) => left.replaceAll(value, ''), text));
    if (rest.some(holdsSecret)) found.push({ flavor: own, kind: 'history', name: '' });
  }
  return distinctExposures(found).filter((exposure) => !secrets.isHarmless(exposure.flavor, exposure.name));
}

/**
 * BuildKit writes `RUN |2 A=1 B=2 command`, and some versions also `ARG A=1 B=2`, with the values that the build had.
 * It uses no quotes, so only the first word of the last value is certain.
 */
function readArgStep(step: string): [name: string, value: string][] {
  const [, count, rest] = /^(?:ARG|RUN \|(\d+)) (.*)$/s.exec(step) ?? [];
  const parts = rest?.split(/ (?=[A-Za-z_][\w.-]*=)/).slice(0, Number(count ?? Infinity)) ?? [];
  return parts.flatMap((part, index): [string, string][] => {
    const isWhole = count !== undefined && index < parts.length - 1;
    const [, name, value = ''] = (isWhole ? /([\w.-]+)=(.*)/s : /([\w.-]+)=(\S*)/).exec(part) ?? [];
    return name === undefined ? [] : [[name, value]];
  });
}
