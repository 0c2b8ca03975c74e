import { printable } from '../../base/text.js';
import { saysDiskIsFull } from './disk-space.js';

const TAIL_LINES = 15;
const MAX_LINE_LENGTH = 500;
// BuildKit shows a registry's passing "blob unknown" as a bare 400. The engine says "unknown blob" when a layer
// that it has just pushed is not there yet, which is common on GHCR.
const TRANSIENT =
  /toomanyrequests|too many requests|\b(429|50[0234])\b|connection reset|broken pipe|unexpected EOF|: EOF|i\/o timeout|handshake timeout|Client\.Timeout|timeout awaiting|stream error|GOAWAY|blob unknown|unknown blob|blob upload (unknown|invalid)|use of closed network|server closed idle|context deadline|manifests\/\S+: 400 Bad Request/i;
const TRANSFER =
  /failed to (push|copy|do request|resolve source metadata|fetch|authorize|read expected)|failed commit on ref|httpReadSeeker|unexpected status (from|code)/i;
const REFUSAL =
  /\b40[13] (Unauthorized|Forbidden)|\b(denied|unauthorized): |access denied|insufficient_scope|no basic auth credentials|token has expired/i;
// On the classic image store the engine pushes, and its errors do not say that a push failed.
const ENGINE_PUSH = /^pushing \S+ with docker$/;
const UNTRUSTED = /x509: |server gave HTTP response to HTTPS client/;
const MACHINE =
  /docker daemon|docker API|exec format error|no builder|not a docker command|unknown (command|flag)|waiting for connection|not supported for (the )?docker driver/i;
const RUN_FLAGS = /^(\[[^\]]*\] RUN)(?:\s+--(?:mount|network|security|device)=(?:"[^"]*"|'[^']*'|[^\s"'])+)+/;
// BuildKit lists these under "exporting to image", and repeats them as they go on.
const EXPORT_PHASE = /^(pushing layers|unpacking|sending tarball)\b/;
// After a failure, buildx quotes the Dockerfile and marks the lines of the instruction.
const MARKED_LINE = /^ *(\d+) \| >>>/;

export interface BuildFailure {
  readonly message: string;
  /** The failing step and its last lines. */
  readonly details: readonly string[];
  /** A line of the instruction that failed, in the builder's Dockerfile. */
  readonly line?: number;
  /** A push or pull went wrong in a way that another try may not. */
  readonly transient?: 'push' | 'pull';
  /** A registry did not accept the login, or does not let it do this. */
  readonly refused?: 'push' | 'pull';
  /** A push failed for another reason than those here, which may be what the image holds. */
  readonly isRejected: boolean;
  /** The builder does not trust a registry's certificate, or its lack of one. */
  readonly distrustsRegistry: boolean;
  /** A step exited with an error, or something that the Dockerfile names is not found. */
  readonly isRecipeFault: boolean;
  /** Docker, buildx or emulation seems to be missing or broken. */
  readonly suspectsMachine: boolean;
  readonly isDiskFull: boolean;
}

/** Follows `--progress=plain`, which every buildx version prints alike. Only the exit code says whether a build failed. */
export class BuildOutput {
  readonly #steps = new Map<string, { heading: string; name: string; phase?: string; tail: string[] }>();
  readonly #loose: string[] = [];
  #failedStep?: string;
  #markedLine?: number;

  /** Gives the name of a Dockerfile step, export or push when one starts. */
  read(rawLine: string): string | undefined {
    const line = printable(rawLine.slice(0, 16 * MAX_LINE_LENGTH));
    const [, number, text = ''] = /^#(\d+) (.*)$/s.exec(line) ?? [];
    if (number === undefined) {
      this.#markedLine = Number(MARKED_LINE.exec(line)?.[1]) || this.#markedLine;
      if (line.trim()) keepLast(this.#loose, line, 4 * TAIL_LINES);
      return undefined;
    }
    const step = this.#steps.get(number);
    if (!step) {
      // Mounts often fill the whole line, and say nothing of what the step does.
      const name = text.replace(RUN_FLAGS, '$1').replace(/\s+/g, ' ').slice(0, MAX_LINE_LENGTH);
      this.#steps.set(number, { heading: text, name, tail: [] });
      return /^(\[[^\]]*\d+\/\d+\]|exporting|pushing)/.test(text) ? name : undefined;
    }
    // A missing cache prints an error too, and the build goes on.
    if (text.startsWith('ERROR') && !step.name.startsWith('importing cache')) this.#failedStep ??= number;
    else if (text !== step.heading && text !== '...')
      keepLast(step.tail, text.replace(/^\d+\.\d+ /, '').slice(0, MAX_LINE_LENGTH), TAIL_LINES);
    const phase = step.name.startsWith('exporting') ? EXPORT_PHASE.exec(text)?.[1] : undefined;
    if (phase === undefined || phase === step.phase) return undefined;
    step.phase = phase;
    return phase;
  }

  failure(exitCode: number): BuildFailure {
    const last =
      this.#loose.findLast((line) => /^error\b/i.test(line)) ?? this.#loose.at(-1) ?? `exit code ${exitCode}`;
    const said = last.replace(/^error:? (failed to build: )?(failed to solve: )?/i, '');
    const step = this.#steps.get(this.#failedStep ?? '');
    const stepExit = /did not complete successfully: (exit code: \d+)/.exec(said)?.[1];
    const ownFault = /^process "/.test(said);
    // After that step, buildx asks the registry for the digest, which can fail too.
    const enginePushed = [...this.#steps.values()].some(({ name }) => ENGINE_PUSH.test(name));
    const isPush = enginePushed || /failed to push|^(exporting|pushing)/m.test(`${said}\n${step?.name ?? ''}`);
    const direction = isPush ? 'push' : 'pull';
    const isTransient = !ownFault && (enginePushed || TRANSFER.test(said)) && TRANSIENT.test(said);
    const details = step ? [step.name, ...step.tail.map((line) => `  ${line}`)] : this.#loose.slice(-TAIL_LINES, -1);
    const evidence = [said, ...details].join('\n');
    const isDiskFull = saysDiskIsFull(evidence);
    // Without emulation, the first step for another architecture exits with an error too.
    const stepFailed = ownFault && stepExit !== undefined && !/exec format error/i.test(evidence) && !isDiskFull;
    const isRefused = !ownFault && REFUSAL.test(said);
    const distrustsRegistry = !ownFault && UNTRUSTED.test(said);
    return {
      message:
        ownFault && step
          ? `${step.name.slice(0, 120)} failed${stepExit ? ` (${stepExit})` : ''}`
          : said.slice(0, 2 * MAX_LINE_LENGTH),
      details,
      line: step && this.#markedLine,
      transient: isTransient ? direction : undefined,
      refused: isRefused ? direction : undefined,
      isRejected: !ownFault && /failed to push/.test(said) && !isTransient && !isRefused && !distrustsRegistry,
      distrustsRegistry,
      isRecipeFault: stepFailed || /: not found$/.test(said),
      suspectsMachine: MACHINE.test(evidence),
      isDiskFull,
    };
  }
}

function keepLast(lines: string[], line: string, most: number): void {
  if (lines.push(line) > most) lines.shift();
}
