import { Document, isPair, isScalar, isSeq, visit } from 'yaml';

const LINE_WIDTH = 120;
/** The maps that are short enough for one line. */
const ONE_LINE_KEYS = new Set<unknown>(['permissions', 'with', 'outputs']);

export type Yaml = Readonly<Record<string, unknown>>;

export const expression = (text: string): string => `\${{ ${text} }}`;

/** Text from the project's files, which GitHub must not take for an expression. */
export const literal = (text: string): string => text.replaceAll('${{', expression("'${{'"));

/** A variable that is empty when the condition does not hold, for `${NAME:+--flag}`. */
export const whenTrue = (condition: string): string => expression(`(${condition}) && 'true' || ''`);

export function runsOn(labels: readonly string[]): string | string[] {
  return labels.length === 1 ? literal(labels[0] ?? '') : labels.map(literal);
}

/** What every job repeats takes one line, so that what is particular to a job stands out. */
export function renderYaml(content: Yaml): string {
  const document = new Document(content, { aliasDuplicateObjects: false });
  const keyOf = (node: unknown): unknown => (isPair(node) && isScalar(node.key) ? node.key.value : undefined);
  visit(document, {
    Seq(_, node) {
      node.flow = node.items.every(isScalar);
    },
    Map(_, node, path) {
      const key = keyOf(path.at(-1));
      const isJobEnv = key === 'env' && !path.some(isSeq);
      const isEntry = keyOf(path.at(-2)) === 'include' || keyOf(path.at(-3)) === 'inputs';
      const isShortStep = node.has('uses') && !node.has('env') && node.items.length > 1;
      node.flow = isJobEnv || isEntry || isShortStep || ONE_LINE_KEYS.has(key);
      if (key === 'jobs') separateJobs(node.items.map((job) => job.key));
    },
  });
  return document
    .toString({ lineWidth: 0 })
    .replace(/^ {4}needs: \[ (.*) \]$/gm, (line, ids: string) =>
      line.length <= LINE_WIDTH
        ? line
        : `    needs:\n      [${(ids.match(/\S.{0,110}(,|$)/g) ?? []).join('\n       ')}]`,
    );
}

/** The jobs that build one flavor stay together, as do those that test it. */
function separateJobs(ids: readonly unknown[]): void {
  const groupOf = (id: unknown): string => String(id).split('_', 2).join();
  for (const [index, id] of ids.entries())
    if (isScalar(id) && index > 0) id.spaceBefore = groupOf(id) !== groupOf(ids[index - 1]);
}
