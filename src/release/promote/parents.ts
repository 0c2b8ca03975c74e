import { groupBy, unique } from '../../base/collections.js';
import { warningAbout } from '../../base/events.js';
import { isDigest, type Digest } from '../../base/names/digest.js';
import type { Stage } from '../../base/names/image.js';
import { toArch, type Arch } from '../../base/names/platform.js';
import { formatRepository } from '../../base/names/reference.js';
import { Once } from '../../base/once.js';
import { Label, madeFromIn } from '../../catalog/labels.js';
import { readVerdicts, type StoredVerdict } from '../../catalog/verdicts/store.js';
import { judgeSuiteStatus } from '../../catalog/verdicts/suite-status.js';
import { firstStage, lineage, withNeededFlavors } from '../../config/project/graph.js';
import type { Flavor } from '../../config/project/project.js';
import type { Suite } from '../../config/project/suite.js';
import type { Release } from '../../config/tags/pattern.js';
import { imageLabels, type PlatformImage } from '../../oci/image.js';
import type { Run } from '../../run/run.js';
import type { Refusal } from '../write/refusal.js';
import { ParentFinals } from './parent-finals.js';

export interface ParentProblem extends Refusal {
  readonly code: 'parent-failed' | 'parent-untested';
  /** The ancestor or sibling. */
  readonly parent: string;
}

/** A release that is to be promoted. */
interface Subject {
  readonly flavor: Flavor;
  readonly images: readonly PlatformImage[];
  readonly release?: Release;
  /** Its parents have been judged once, so only a failure since then counts. */
  readonly wasVerified: boolean;
}

/** An image of the family that went into the one being judged. */
interface Ingredient {
  readonly flavor: Flavor;
  readonly stage: Stage;
  /** Absent when the image does not say. */
  readonly digest?: Digest;
}

interface Finding {
  readonly parent: Flavor;
  readonly arch: Arch;
  readonly code: ParentProblem['code'];
  /** Absent when no final image was found whose suites could be judged. */
  readonly tested?: { readonly suite: Suite; readonly ref: string };
}

/** Judges the ancestors and siblings of releases. It writes nothing, and remembers what it has read. */
export class Parents {
  readonly #run: Run;
  readonly #finals: ParentFinals;
  readonly #verdicts = new Once<StoredVerdict[]>();

  constructor(run: Run) {
    this.#run = run;
    this.#finals = new ParentFinals(run);
  }

  /** The required suites that have not passed on what these images are made from. `release` says where in time to look. */
  async check(flavor: Flavor, images: readonly PlatformImage[], release?: Release): Promise<ParentProblem[]> {
    const findings: Finding[] = [];
    for (const image of images) {
      const arch = toArch(image.platform);
      const date = release?.time?.date ?? imageLabels(image)[Label.date];
      for (const ingredient of await this.#listIngredients(flavor, image, date))
        findings.push(...(await this.#judge(ingredient, arch, date)));
    }
    const groups = groupBy(
      findings,
      ({ parent, code, tested }) => `${parent.name} ${code} ${tested?.suite.name ?? ''}`,
    );
    return [...groups.values()].flatMap((group) => toProblem(flavor, group, this.#run.mock));
  }

  /** What holds a release back. Nothing does without `promote.afterParent`. */
  async listHolds(subject: Subject): Promise<ParentProblem[]> {
    return this.#run.project.promote.afterParent ? this.#listCounting(subject) : [];
  }

  /** Warns of what `promote.afterParent` would hold back. */
  async warn(subject: Subject): Promise<void> {
    const { project, context } = this.#run;
    for (const { message } of project.promote.afterParent ? [] : await this.#listCounting(subject))
      context.emit(
        warningAbout(subject.flavor.name, `${message}. Set promote.afterParent to hold such a release back`),
      );
  }

  async #listCounting({ flavor, images, release, wasVerified }: Subject): Promise<ParentProblem[]> {
    return (await this.check(flavor, images, release)).filter(({ code }) => code === 'parent-failed' || !wasVerified);
  }

  async #listIngredients(flavor: Flavor, image: PlatformImage, date?: string): Promise<Ingredient[]> {
    const arch = toArch(image.platform);
    const madeFrom = madeFromIn(imageLabels(image));
    const ingredients: Ingredient[] = [];
    // An image that was built before `made-from` names only its own parent, which in turn names the next.
    let above: (() => Promise<PlatformImage | undefined>) | undefined = () => Promise.resolve(image);
    for (const ancestor of lineage(flavor).reverse().slice(1)) {
      if (!lineage(ancestor).some((each) => listRequired(each, arch).length > 0)) break;
      const stage = firstStage(ancestor);
      const child: PlatformImage | undefined = madeFrom[`${ancestor.name} ${stage}`] ? undefined : await above?.();
      const named: string | undefined = child
        ? imageLabels(child)[Label.parent]
        : madeFrom[`${ancestor.name} ${stage}`];
      const digest: Digest | undefined = isDigest(named) ? named : undefined;
      ingredients.push({ flavor: ancestor, stage, digest });
      above = digest && (() => this.#finals.find(ancestor, digest, arch, date));
    }
    for (const other of withNeededFlavors(flavor).filter((each) => each !== flavor)) {
      for (const stage of other.stages) {
        const digest = madeFrom[`${other.name} ${stage}`];
        // Where the final image itself went in, it is the one that speaks for its mealkit.
        const isCovered = stage === 'mealkit' && madeFrom[`${other.name} final`] !== undefined;
        if (digest && !isCovered && !ingredients.some((each) => each.digest === digest))
          ingredients.push({ flavor: other, stage, digest });
      }
    }
    return ingredients;
  }

  async #judge({ flavor: parent, stage, digest }: Ingredient, arch: Arch, date?: string): Promise<Finding[]> {
    const { staging, suiteDefinitions } = this.#run;
    const suites = listRequired(parent, arch);
    if (suites.length === 0) return [];
    const final = digest && stage === 'mealkit' ? await this.#finals.find(parent, digest, arch, date) : undefined;
    const subject = stage === 'final' ? digest : final?.manifest.descriptor.digest;
    if (!subject) return [{ parent, arch, code: 'parent-untested' }];

    const verdicts = await this.#verdicts.run(subject, () => readVerdicts(staging, subject));
    const ref = `${formatRepository((final?.store ?? staging.own).repository, this.#run.cwd)}@${subject}`;
    const findings: Finding[] = [];
    for (const suite of suites) {
      // A parent's pass does not expire for its children, which have their own suites with `maxAge`.
      const timeless = { ...suite, maxAge: undefined };
      const { passed, cells, missingCases } = judgeSuiteStatus(timeless, await suiteDefinitions.hash(suite), verdicts);
      const hasFailed = missingCases.length > 0 || cells.some(({ status }) => status === 'failed');
      if (!passed)
        findings.push({ parent, arch, code: hasFailed ? 'parent-failed' : 'parent-untested', tested: { suite, ref } });
    }
    return findings;
  }
}

function listRequired({ tests }: Flavor, arch: Arch): Suite[] {
  return tests.filter((suite) => suite.required && suite.arch.includes(arch));
}

function toProblem(flavor: Flavor, findings: readonly Finding[], mock: boolean): ParentProblem[] {
  const [first] = findings;
  if (!first) return [];
  const { parent, code, tested, arch } = first;
  const archs = unique(findings.map((each) => each.arch)).join(', ');
  const relation = parent === flavor.parent ? 'parent' : lineage(flavor).includes(parent) ? 'ancestor' : 'sibling';
  const who = `its ${relation} ${parent.name}`;
  const flag = mock ? ' --mock' : '';
  if (!tested) {
    const message = `${who} has no final image on ${archs} that is known to match this release`;
    const hint = `Build, verify and publish ${parent.name} from the same inputs, or give --force and --reason.`;
    return [{ code, parent: parent.name, message, hint }];
  }
  const { suite, ref } = tested;
  const message = `${who} ${code === 'parent-failed' ? 'failed' : 'has no verdict for'} ${suite.name} on ${archs}`;
  const hint = `Run: imgbuild verify ${parent.name} --image ${ref} --arch ${arch} --suite ${suite.name}${flag}`;
  return [{ code, parent: parent.name, message, hint }];
}
