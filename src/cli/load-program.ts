import { existsSync, readFileSync } from 'node:fs';
import path from 'node:path';
import { Script } from 'node:vm';
import type * as Program from './program.js';

type Bundle = (module: { exports: typeof Program }, load: NodeJS.Require, file: string, folder: string) => void;

/**
 * Runs the bundle of `program.ts` from the bytecode that the build left beside it, which shortens every command's
 * start. Under another Node than the build's there is none, and V8 compiles the bundle as usual.
 */
export function loadProgram(): typeof Program {
  const folder = import.meta.dirname;
  const filename = path.join(folder, 'program.js');
  const bytecode = path.join(folder, `program-${process.version}-${process.platform}-${process.arch}.bytecode`);
  const cachedData = existsSync(bytecode) ? readFileSync(bytecode) : undefined;
  const bundle = new Script(readFileSync(filename, 'utf8'), { filename, cachedData }).runInThisContext() as Bundle;
  const module = { exports: {} as typeof Program };
  bundle(module, require, filename, folder);
  return module.exports;
}
