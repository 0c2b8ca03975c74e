import { createReadStream, createWriteStream, type ReadStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { constants, createGunzip, createGzip } from 'node:zlib';
import { systemCode } from '../base/errors.js';
import { listUrlSecrets } from '../base/names/url.js';
import { looksSecret, namesSecret, type Redact } from '../base/redact.js';
import { ProjectSecrets } from '../config/project/secrets.js';
import type { Suite } from '../config/project/suite.js';
import type { Run } from '../run/run.js';

const CHUNK_BYTES = 4_000_000;
/** The end of a chunk is masked again with the next one, so that a secret on the border is found. */
const OVERLAP_BYTES = 64_000;

/** A host command sees this machine's whole environment, and a container only what is passed on. */
export async function redactorFor(suite: Suite, { project, context: { env } }: Run): Promise<Redact> {
  const { passEnv = [], host, command } = suite;
  const own = Object.entries(suite.env ?? {});
  const inherited = [...passEnv, ...(host ? Object.keys(env).filter(looksSecret) : [])].map((name) => env[name] ?? '');
  const visible = [...own.map(([, value]) => value), ...command, ...inherited, ...(host ? Object.values(env) : [])];
  return (await ProjectSecrets.read(project, env)).redactor([
    ...inherited,
    ...own.filter(([name]) => namesSecret(name) || project.secretEnv.includes(name)).map(([, value]) => value),
    ...visible.flatMap((value) => listUrlSecrets(value ?? '')),
  ]);
}

/** Gives the file to store: `copy`, with its secrets masked, or the file itself if it has none. Looks inside gzip. */
export async function maskFile(file: string, copy: string, redact: Redact): Promise<string> {
  const found = { secret: false };
  async function* mask(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    let [rest, isBinary] = ['', false];
    for await (const chunk of chunks) {
      isBinary ||= chunk.includes(0);
      const text = rest + chunk.toString('latin1');
      const masked = redact(text, isBinary);
      found.secret ||= masked !== text;
      rest = masked.slice(-OVERLAP_BYTES);
      yield Buffer.from(masked.slice(0, -OVERLAP_BYTES), 'latin1');
    }
    yield Buffer.from(rest, 'latin1');
  }
  const read = (): ReadStream => createReadStream(file, { highWaterMark: CHUNK_BYTES });
  try {
    await pipeline(
      read(),
      createGunzip({ chunkSize: CHUNK_BYTES, finishFlush: constants.Z_SYNC_FLUSH }),
      mask,
      createGzip(),
      createWriteStream(`${copy}.gz`),
    );
    if (found.secret) return `${copy}.gz`;
  } catch (error) {
    if (systemCode(error) !== 'Z_DATA_ERROR') throw error;
  }
  await pipeline(read(), mask, createWriteStream(copy));
  return found.secret ? copy : file;
}
