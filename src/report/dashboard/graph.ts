import { groupBy } from '../../base/collections.js';
import { pickWorst, type FlavorReport } from '../sitrep.js';
import { markup, type Markup } from './html.js';

const NODE_HEIGHT = 46;
const ROW = 56;
const GAP = 32;
const INDENT = 24;
/** A wider tree would be scaled until it cannot be read. */
const MAX_TREE_WIDTH = 880;
const MAX_NAME_LENGTH = 26;

interface Node {
  readonly flavor: FlavorReport;
  readonly depth: number;
  /** Its place in a list of all nodes. */
  readonly line: number;
  /** Its place among the leaves, or the middle of its children's. */
  readonly row: number;
  readonly children: readonly Node[];
}

interface Layout {
  readonly name: string;
  readonly place: (node: Node) => { x: number; y: number };
  readonly edge: (from: Node, to: Node) => string;
}

/** Drawn twice, as a tree and as an outline. The style sheet shows the one that fits. */
export function familyGraph(flavors: readonly FlavorReport[]): Markup {
  const nodes = arrange(flavors);
  const width = Math.max(...flavors.map((each) => Math.max(label(each).length * 8.2, note(each).length * 6.3))) + 48;
  const tree: Layout = {
    name: 'tree',
    place: ({ depth, row }) => ({ x: depth * (width + GAP), y: row * ROW }),
    edge: (from, to) => {
      const [start, end] = [tree.place(from), tree.place(to)];
      const [middle, down] = [end.x - GAP / 2, NODE_HEIGHT / 2];
      return `M${end.x - GAP} ${start.y + down}H${middle}V${end.y + down}H${end.x}`;
    },
  };
  const outline: Layout = {
    name: 'outline',
    place: ({ depth, line }) => ({ x: depth * INDENT, y: line * ROW }),
    edge: (from, to) => {
      const [start, end] = [outline.place(from), outline.place(to)];
      return `M${start.x + INDENT / 2} ${start.y + NODE_HEIGHT}V${end.y + NODE_HEIGHT / 2}H${end.x}`;
    },
  };
  const fits = nodes.every((node) => tree.place(node).x + width <= MAX_TREE_WIDTH);
  return markup`${(fits ? [tree, outline] : [outline]).map((layout) => draw(nodes, layout, width))}`;
}

function arrange(flavors: readonly FlavorReport[]): Node[] {
  const names = new Set<string | undefined>(flavors.map(({ name }) => name));
  const byParent = groupBy(flavors, ({ parent }) => (names.has(parent) ? parent : undefined));
  const nodes: Node[] = [];
  let [lines, leaves] = [0, 0];
  const visit = (flavor: FlavorReport, depth: number): Node => {
    const line = lines++;
    const children = (byParent.get(flavor.name) ?? []).map((child) => visit(child, depth + 1));
    const rows = children.map((child) => child.row);
    const row = rows.length > 0 ? Math.floor((Math.min(...rows) + Math.max(...rows)) / 2) : leaves++;
    return (nodes[line] = { flavor, depth, line, row, children });
  };
  for (const root of byParent.get(undefined) ?? []) visit(root, 0);
  return nodes;
}

function draw(nodes: readonly Node[], { name, place, edge }: Layout, nodeWidth: number): Markup {
  const width = Math.max(...nodes.map((node) => place(node).x)) + nodeWidth + 4;
  const height = Math.max(...nodes.map((node) => place(node).y)) + NODE_HEIGHT + 4;
  const boxes = nodes.map((node) => {
    const [{ flavor }, { x, y }] = [node, place(node)];
    return markup`<a href="#flavor-${flavor.name}" class="node ${flavor.status}" transform="translate(${x} ${y})">
      <title>${flavor.name}: ${note(flavor)}</title>
      <rect width="${nodeWidth}" height="${NODE_HEIGHT}" rx="8"/>
      <use href="#${flavor.status}" x="11" y="15" width="16" height="16"/>
      <text x="36" y="20" class="name">${label(flavor)}</text><text x="36" y="36" class="note">${note(flavor)}</text>
    </a>`;
  });
  return markup`<svg class="graph ${name}" width="${width}" viewBox="-2 -2 ${width} ${height}" aria-label="The family">
    <path class="edge" d="${nodes.flatMap((node) => node.children.map((child) => edge(node, child)))}"/>${boxes}
  </svg>`;
}

function label({ name }: FlavorReport): string {
  return name.length > MAX_NAME_LENGTH ? `${name.slice(0, MAX_NAME_LENGTH - 1)}…` : name;
}

/** `arm64 build failed`: the architecture is named when it is the only one that has the status. */
function note({ status, builds, suites }: FlavorReport): string {
  if (status === 'skipped') return status;
  const required = suites.filter((suite) => suite.required);
  if (status === 'passed') return pickWorst(required.map((each) => each.status)) === 'passed' ? 'passed' : 'built';
  const broken = builds.filter((build) => build.status === status);
  const archs = new Set(
    (broken.length > 0 ? broken : required.filter((each) => each.status === status)).map(({ arch }) => arch),
  );
  const what = status === 'failed' ? `${broken.length > 0 ? 'build' : 'tests'} failed` : status;
  return archs.size === 1 && builds.length > 1 ? `${[...archs].join()} ${what}` : what;
}
