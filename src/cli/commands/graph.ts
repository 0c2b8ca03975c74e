import { Option } from 'commander';
import { groupBy } from '../../base/collections.js';
import { graph } from '../../index.js';
import type { FlavorNode } from '../../inspect/graph.js';
import { examples, type Register } from '../command.js';
import { table } from '../table.js';

export const graphCommand: Register = (program, perform) => {
  program
    .command('graph')
    .description('show which flavor is built on which, as a tree or a Mermaid diagram')
    .addOption(new Option('--format <format>', 'the output format').choices(['tree', 'mermaid']).default('tree'))
    .addHelpText('after', examples('graph', 'graph --format mermaid'))
    .action(({ format }: { format: string }) =>
      perform(async (common) => {
        const json = await graph(common);
        return { json, text: format === 'tree' ? tree(json.flavors) : mermaid(json.flavors) };
      }),
    );
};

function tree(flavors: readonly FlavorNode[]): string {
  const children = groupBy(flavors, ({ parent }) => parent);
  const rows: string[][] = [];
  const visit = (parent: string | undefined, indent: string): void => {
    const siblings = children.get(parent) ?? [];
    for (const flavor of siblings) {
      const [branch, below] =
        parent === undefined ? ['', ''] : flavor === siblings.at(-1) ? ['└─ ', '   '] : ['├─ ', '│  '];
      const name = `${indent}${branch}${flavor.name}${flavor.experimental ? ' (experimental)' : ''}`;
      rows.push([name, flavor.arch.join(','), flavor.stages.join(','), String(flavor.priority), flavor.image ?? '']);
      visit(flavor.name, indent + below);
    }
  };
  visit(undefined, '');
  return table(['flavor', 'arch', 'stages', 'priority', 'image'], rows) || 'The project has no flavors yet.';
}

/** Nodes are numbered, because Mermaid reserves words such as `end` that a flavor may be called. */
function mermaid(flavors: readonly FlavorNode[]): string {
  const ids = new Map(flavors.map(({ name }, index) => [name, `f${index}`]));
  const lines = flavors.map(({ name, parent, arch }) => {
    const node = `${ids.get(name) ?? ''}["${name}<br>${arch.join(', ')}"]`;
    return parent === undefined ? `  ${node}` : `  ${ids.get(parent) ?? ''} --> ${node}`;
  });
  return ['flowchart TD', ...lines].join('\n');
}
