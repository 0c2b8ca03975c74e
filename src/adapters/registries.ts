import type { RunContext } from '../base/events.js';
import type { Repository } from '../base/names/reference.js';
import type { HostSettings } from '../oci/store.js';
import { Stores } from '../oci/stores.js';
import { Ecr } from './ecr/ecr.js';

/** The `hosts` entry of one registry. */
export interface Host extends HostSettings {
  readonly maxLayerSize?: number;
  readonly createRepositories?: boolean;
}

/** One command's stores, together with what their vendors offer besides the distribution API. */
export class Registries extends Stores {
  readonly hosts: Readonly<Record<string, Host>>;
  readonly ecr: Ecr;

  constructor(context: RunContext, hosts: Readonly<Record<string, Host>>) {
    const ecr = new Ecr(context);
    super(context, { hosts, vendor: ecr });
    this.hosts = hosts;
    this.ecr = ecr;
  }

  /** Makes sure that a repository can be pushed to, where its registry does not do so by itself. */
  async prepare(repository: Repository, create = false): Promise<void> {
    if (repository.kind !== 'registry') return;
    if (create || this.hosts[repository.host]?.createRepositories) await this.ecr.createRepository(repository);
  }

  override close(): void {
    super.close();
    this.ecr.close();
  }
}
