import { Option } from 'commander';
import { groupBy, unique } from '../../base/collections.js';
import { graph } from '../../index.js';
import { foldVariants, MOST_UNFOLDED, type FoldedNode } from '../../inspect/fold-variants.js';
import type { FlavorNode } from '../../inspect/graph.js';
import { examples, type Register } from '../command.js';
import { table } from '../table.js';

type Node = FoldedNode<FlavorNode>;

const MOST_VALUES = 12;

export const graphCommand: Register = (program, perform) => {
  program
    .command('graph')
    .description('show which flavor is built on which, as a tree or a Mermaid diagram')
    .argument('[flavors...]', 'show only these flavors, one by one, and those that they need')
    .addOption(new Option('--format <format>', 'the output format').choices(['tree', 'mermaid']).default('tree'))
    .option('--expand', `show each variant, even with more than ${MOST_UNFOLDED} flavors`)
    .addHelpText('after', examples('graph', "graph 'jax-*'", 'graph --format mermaid'))
    .action((flavors: string[], { format, expand }: { format: string; expand?: boolean }) =>
      perform(async (common) => {
        const json = await graph({ ...common, flavors });
        const nodes = foldVariants(json.flavors, expand || flavors.length > 0 ? false : undefined);
        return { json, text: format === 'tree' ? tree(nodes) : mermaid(nodes) };
      }),
    );
};

function tree(nodes: readonly Node[]): string {
  const children = groupBy(nodes, ({ parent }) => parent);
  const rows: string[][] = [];
  const visit = (parent: Node | undefined, indent: string): void => {
    const level = children.get(parent) ?? [];
    for (const node of level) {
      const [branch, below] = parent === undefined ? ['', ''] : node === level.at(-1) ? ['└─ ', '   '] : ['├─ ', '│  '];
      const note = node.members.every(({ experimental }) => experimental) ? ' (experimental)' : '';
      rows.push([
        `${indent}${branch}${title(node)}${note}`,
        common(node, ({ arch }) => arch.join(',')),
        common(node, ({ stages }) => stages.join(',')),
        common(node, ({ priority }) => String(priority)),
        common(node, ({ image }) => image ?? ''),
        node.siblings.map((sibling) => sibling.title).join(','),
      ]);
      visit(node, indent + below);
    }
  };
  visit(undefined, '');
  const text = table(['flavor', 'arch', 'stages', 'priority', 'image', 'uses'], rows);
  const axes = nodes.flatMap((node) => listAxes(node).map((row, index) => [index === 0 ? node.title : '', ...row]));
  if (axes.length === 0) return text || 'The project has no flavors yet.';
  const hint = 'To see each variant, give a name or --expand.';
  return [text, table(['flavor', 'axis', 'values'], axes), hint].join('\n\n');
}

/** Nodes are numbered, because Mermaid reserves words such as `end` that a flavor may be called. */
function mermaid(nodes: readonly Node[]): string {
  const ids = new Map(nodes.map((node, index) => [node, `f${index}`]));
  const id = (node: Node): string => ids.get(node) ?? '';
  const lines = nodes.map((node) => {
    const box = `${id(node)}["${title(node)}<br>${unique(node.members.flatMap(({ arch }) => arch)).join(', ')}"]`;
    return node.parent ? `  ${id(node.parent)} --> ${box}` : `  ${box}`;
  });
  const uses = nodes.flatMap((node) => node.siblings.map((sibling) => `  ${id(sibling)} -.-> ${id(node)}`));
  return ['flowchart TD', ...lines, ...uses].join('\n');
}

function title(node: Node): string {
  return node.members.length > 1 ? `${node.title} (${node.members.length} variants)` : node.title;
}

function common({ members }: Node, describe: (flavor: FlavorNode) => string): string {
  const [first = '', ...others] = unique(members.map(describe));
  return others.length > 0 ? '(varies)' : first;
}

/** The axes on which a node's variants differ, unless its parent has just the same values. */
function listAxes(node: Node): string[][] {
  const valuesOn = (axis: string, { members }: Node): string[] =>
    unique(members.flatMap(({ matrix }) => matrix[axis] ?? []));
  const axes = unique(node.members.flatMap(({ matrix }) => Object.keys(matrix))).filter((key) => !key.includes('.'));
  return axes.flatMap((axis) => {
    const values = valuesOn(axis, node);
    if (values.length < 2 || (node.parent && valuesOn(axis, node.parent).length === values.length)) return [];
    const more = values.length > MOST_VALUES ? ` and ${values.length - MOST_VALUES} more` : '';
    return [[axis, values.slice(0, MOST_VALUES).join(', ') + more]];
  });
}
