import { Once } from '../base/once.js';
import type { ImageConfig } from './image.js';

/** Work on one store that a run does only once, by digest. A store lives for one run. */
export class StoreCache {
  /** Manifests that were copied to the store, with all their content. */
  readonly copies = new Once<void>();
  /** Image configs that were read from the store. */
  readonly configs = new Once<ImageConfig>();
  /** The store has refused an artifact's types, and taken its plain form. */
  needsPlainArtifacts = false;
}
