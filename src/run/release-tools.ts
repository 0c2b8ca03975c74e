import type { Registries } from '../adapters/registries.js';
import type { RunContext } from '../base/events.js';
import type { Project } from '../config/project/project.js';
import type { SbomMaker } from './sbom-maker.js';
import type { Signer } from './signer.js';

/** What signs one command's releases and lists their packages. Each throws if its program or key is missing. */
export class ReleaseTools {
  readonly #settings: Pick<Project, 'sign' | 'sbom'>;
  readonly #registries: Registries;
  readonly #context: RunContext;
  #signer?: Promise<Signer>;
  #sbomMaker?: Promise<SbomMaker>;

  constructor(settings: Pick<Project, 'sign' | 'sbom'>, registries: Registries, context: RunContext) {
    this.#settings = settings;
    this.#registries = registries;
    this.#context = context;
  }

  /** A mock release has none, or anyone who can open a pull request could have an image signed. */
  async signer(mock: boolean): Promise<Signer | undefined> {
    const { sign } = this.#settings;
    if (!sign || mock) return undefined;
    return (this.#signer ??= import('./signer.js').then(({ Signer }) =>
      Signer.open(sign, this.#registries, this.#context),
    ));
  }

  async sbomMaker(): Promise<SbomMaker | undefined> {
    if (!this.#settings.sbom) return undefined;
    return (this.#sbomMaker ??= import('./sbom-maker.js').then(({ SbomMaker }) => SbomMaker.open(this.#context)));
  }
}
