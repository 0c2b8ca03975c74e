import type { Register } from '../command.js';
import { artifactCommand } from './artifact.js';
import { bumpCommand } from './bump.js';
import { ciCommand } from './ci.js';
import { completionCommand } from './completion.js';
import { diffCommand } from './diff.js';
import { doctorCommand } from './doctor.js';
import { exportCommand } from './export.js';
import { flavorCommand } from './flavor.js';
import { graphCommand } from './graph.js';
import { historyCommand } from './history.js';
import { importCommand } from './import.js';
import { initCommand } from './init.js';
import { inspectCommand } from './inspect.js';
import { loadCommand } from './load.js';
import { logsCommand } from './logs.js';
import { planCommand } from './plan.js';
import { promoteCommand } from './promote.js';
import { pruneCommand } from './prune.js';
import { publishCommand } from './publish.js';
import { releaseCommand } from './release.js';
import { reportCommand } from './report.js';
import { rollbackCommand } from './rollback.js';
import { runCommand } from './run.js';
import { shellCommand } from './shell.js';
import { statusCommand } from './status.js';
import { tagsCommand } from './tags.js';
import { triageCommand } from './triage.js';
import { verifyCommand } from './verify.js';

/** In the order of `--help`. */
export const COMMANDS: readonly Register[] = [
  initCommand,
  doctorCommand,
  graphCommand,
  runCommand,
  bumpCommand,
  planCommand,
  flavorCommand,
  shellCommand,
  logsCommand,
  tagsCommand,
  verifyCommand,
  publishCommand,
  promoteCommand,
  rollbackCommand,
  historyCommand,
  releaseCommand,
  exportCommand,
  importCommand,
  statusCommand,
  reportCommand,
  inspectCommand,
  diffCommand,
  triageCommand,
  pruneCommand,
  loadCommand,
  artifactCommand,
  ciCommand,
  completionCommand,
];
