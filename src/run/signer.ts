import type { KeyObject } from 'node:crypto';
import pLimit from 'p-limit';
import { Cosign, INSTALL_COSIGN } from '../adapters/cosign.js';
import type { Registries } from '../adapters/registries.js';
import { usageError } from '../base/errors.js';
import type { RunContext } from '../base/events.js';
import { readBytes, statIfExists } from '../base/files/read.js';
import { hashContent, type Digest } from '../base/names/digest.js';
import type { Repository } from '../base/names/reference.js';
import { Once } from '../base/once.js';
import { requireProgram } from '../base/process.js';
import { isSignedBy, listBundles, readBundle, signerOf } from '../catalog/signatures.js';
import { userPath } from '../config/project/recipes.js';
import type { SignSettings } from '../config/project/sign-keys.js';
import { keyVariable } from '../config/project/variables.js';
import { expand, type Setting } from '../config/project/variables.js';
import type { Store } from '../oci/store.js';

const MAX_KEY_BYTES = 100_000;
const KEY_URI = /^(\w+:\/\/|pkcs11:)/;
/** Opening a key costs a core and 64 MB. */
const AT_ONCE = 4;

interface Key {
  /** For cosign. */
  readonly reference?: string;
  /** A hash of the private key's text. A key service can change the key behind a URI, so that has none. */
  readonly id?: string;
}

/** The project's key, and the signatures that one command has found or made with it. */
export class Signer {
  readonly #settings: SignSettings;
  readonly #key: Key;
  readonly #cosign: Cosign;
  readonly #found = new Map<Digest, () => Promise<Buffer>>();
  readonly #bundles = new Once<Buffer>();
  readonly #limit = pLimit(AT_ONCE);
  #publicKey?: Promise<KeyObject | undefined>;

  private constructor(settings: SignSettings, key: Key, cosign: Cosign) {
    this.#settings = settings;
    this.#key = key;
    this.#cosign = cosign;
  }

  /** Makes sure that cosign and the key are there. Starts no program. */
  static async open(settings: SignSettings, registries: Registries, context: RunContext): Promise<Signer> {
    const { root } = settings;
    await requireProgram('cosign', context.env, 'sign', INSTALL_COSIGN);
    const key = settings.key ? await findKey(settings.key, root, context) : { id: 'keyless' };
    const args = settings.args.map((each) => expand(each, context.env));
    return new Signer(settings, key, new Cosign({ key: key.reference, args, cwd: root }, registries, context));
  }

  /** What a signature by this key is marked with. */
  get id(): string {
    return this.#key.id ?? 'key-service';
  }

  /** Makes sure that cosign can use the key, and gives its public half. */
  unlock(): Promise<KeyObject | undefined> {
    const [{ reference }, { key }] = [this.#key, this.#settings];
    return (this.#publicKey ??= this.#cosign
      .checkVersion()
      .then(() => (reference && key ? this.#cosign.readPublicKey(reference, key.location) : undefined)));
  }

  /** Whether this key has signed the digest there. Only a signature without its mark needs cosign to tell. */
  async hasSigned(store: Store, digest: Digest): Promise<boolean> {
    const bundles = await listBundles(store, digest);
    let own = bundles.find((each) => this.#key.id !== undefined && signerOf(each) === this.#key.id);
    const publicKey = own || bundles.length === 0 ? undefined : await this.unlock();
    for (const each of bundles)
      if (!own && publicKey && isSignedBy(await readBundle(store, each), digest, publicKey)) own = each;
    const manifest = own;
    if (manifest) this.#found.set(digest, () => readBundle(store, manifest));
    return manifest !== undefined;
  }

  /** One signature serves every repository, so one that `hasSigned` has seen is used again. */
  sign(repository: Repository, digest: Digest): Promise<Buffer> {
    const make = (): Promise<Buffer> => this.#limit(() => this.#cosign.sign(repository, digest));
    return this.#bundles.run(digest, this.#found.get(digest) ?? make);
  }
}

async function findKey(setting: Setting, root: string, { env }: RunContext): Promise<Key> {
  const text = expand(setting, env).trim();
  const missing = (message: string, hint: string): Error =>
    usageError('cannot-sign', message, { hint, location: setting.location });
  // The message must not show it.
  if (text.includes('-----BEGIN') || text.includes('\n'))
    throw missing('sign.key holds a key, not its name', 'For a key in a variable, write env://NAME.');
  const variable = keyVariable(text);
  if (variable !== undefined) {
    const value = env[variable]?.trim();
    if (value) return { reference: text, id: hashContent(value) };
    throw missing(`the signing key is missing: ${variable} is not set`, "Set it to the text of cosign's private key.");
  }
  if (KEY_URI.test(text)) return { reference: text };
  const file = userPath(root, text);
  const content = (await statIfExists(file))?.isFile() ? await readBytes(file, { maxBytes: MAX_KEY_BYTES }) : undefined;
  if (content) return { reference: file, id: hashContent(content.toString().trim()) };
  throw missing(
    `the signing key is missing: there is no file "${text}"`,
    'Put it there, or make one with "cosign generate-key-pair".',
  );
}
