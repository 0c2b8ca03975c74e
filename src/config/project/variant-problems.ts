import type { Problem } from '../../base/errors.js';
import { Problems } from '../../base/problems.js';
import { PROJECT_FILES } from './find.js';

interface Subject {
  readonly name: string;
  readonly group: string;
}

interface Finding {
  readonly subject: Subject;
  readonly problems: Map<string, Problem>;
  /** The messages that other flavors got too. */
  readonly common: Set<string>;
}

/** Reports a line that many flavors share for the first of them only, since it is one mistake. */
export class VariantProblems {
  readonly #byLine = new Map<string, Finding>();

  about(subject: Subject): Problems {
    return new ForwardedProblems((problem) => {
      const line = JSON.stringify(problem.location ?? problem.message);
      const finding = this.#byLine.get(line) ?? { subject, problems: new Map(), common: new Set() };
      this.#byLine.set(line, finding);
      if (finding.subject.name === subject.name) finding.problems.set(problem.message, problem);
      else finding.common.add(problem.message);
    });
  }

  reportTo(all: Problems): void {
    for (const { subject, problems, common } of this.#byLine.values()) {
      for (const problem of problems.values()) {
        const isShared = subject.name !== subject.group || PROJECT_FILES.includes(problem.location?.file ?? '');
        const isClear = !isShared || common.has(problem.message);
        all.add(isClear ? problem : { ...problem, message: `${problem.message} (for ${subject.name})` });
      }
    }
  }
}

class ForwardedProblems extends Problems {
  readonly #forward: (problem: Problem) => void;

  constructor(forward: (problem: Problem) => void) {
    super();
    this.#forward = forward;
  }

  override add(problem: Problem): void {
    this.#forward(problem);
  }
}
