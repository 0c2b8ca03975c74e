import { groupBy } from '../../base/collections.js';
import { foldVariants, type FoldedNode } from '../../inspect/fold-variants.js';
import { pickWorst, type FlavorReport } from '../sitrep.js';
import { listStale } from '../wording.js';
import { markup, type Markup } from './html.js';

const NODE_HEIGHT = 46;
const ROW = 56;
const GAP = 32;
const INDENT = 24;
/** How far to the right of the boxes the lines to siblings run. */
const LANE = 11;
/** A wider tree would be scaled until it cannot be read. */
const MAX_TREE_WIDTH = 880;
const MAX_NAME_LENGTH = 26;

type Box = FoldedNode<FlavorReport>;

interface Node {
  readonly box: Box;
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
  /** The way from a sibling's right side to the height at which it enters the right side of its user. */
  readonly detour: (from: Node, to: Node) => string;
}

/** Drawn twice, as a tree and as an outline. The style sheet shows the one that fits. */
export function familyGraph(flavors: readonly FlavorReport[]): Markup {
  const boxes = foldVariants(flavors);
  const nodes = arrange(boxes);
  const width = Math.max(...boxes.map((each) => Math.max(label(each).length * 8.2, note(each).length * 6.3))) + 48;
  const tree: Layout = {
    name: 'tree',
    place: ({ depth, row }) => ({ x: depth * (width + GAP), y: row * ROW }),
    edge: (from, to) => {
      const [start, end] = [tree.place(from), tree.place(to)];
      const [middle, down] = [end.x - GAP / 2, NODE_HEIGHT / 2];
      return `M${end.x - GAP} ${start.y + down}H${middle}V${end.y + down}H${end.x}`;
    },
    // It crosses other columns in the gap between two rows.
    detour: (from, to) => {
      const [start, end] = [tree.place(from), tree.place(to)];
      const across = start.x === end.x ? '' : `V${end.y - (ROW - NODE_HEIGHT) / 2}H${end.x + width + LANE}`;
      return `H${start.x + width + LANE}${across}`;
    },
  };
  const deepest = Math.max(...nodes.map(({ depth }) => depth));
  const outline: Layout = {
    name: 'outline',
    place: ({ depth, line }) => ({ x: depth * INDENT, y: line * ROW }),
    edge: (from, to) => {
      const [start, end] = [outline.place(from), outline.place(to)];
      return `M${start.x + INDENT / 2} ${start.y + NODE_HEIGHT}V${end.y + NODE_HEIGHT / 2}H${end.x}`;
    },
    detour: () => `H${deepest * INDENT + width + LANE}`,
  };
  const fits = nodes.every((node) => tree.place(node).x + width <= MAX_TREE_WIDTH);
  const hasSiblings = boxes.some(({ siblings }) => siblings.length > 0);
  const legend =
    hasSiblings && markup`<small class="legend">A dashed arrow leads to a flavor from its sibling.</small>`;
  return markup`${(fits ? [tree, outline] : [outline]).map((layout) => draw(nodes, layout, width))}${legend}`;
}

function arrange(boxes: readonly Box[]): Node[] {
  const byParent = groupBy(boxes, ({ parent }) => parent);
  const nodes: Node[] = [];
  let [lines, leaves] = [0, 0];
  const visit = (box: Box, depth: number): Node => {
    const line = lines++;
    const children = (byParent.get(box) ?? []).map((child) => visit(child, depth + 1));
    const rows = children.map((child) => child.row);
    const row = rows.length > 0 ? Math.floor((Math.min(...rows) + Math.max(...rows)) / 2) : leaves++;
    return (nodes[line] = { box, depth, line, row, children });
  };
  for (const root of byParent.get(undefined) ?? []) visit(root, 0);
  return nodes;
}

function draw(nodes: readonly Node[], layout: Layout, nodeWidth: number): Markup {
  const { name, place, edge } = layout;
  const arrows = drawSiblings(nodes, layout, nodeWidth);
  const [margin, lane] = arrows.length > 0 ? [7, LANE] : [2, 0];
  const width = Math.max(...nodes.map((node) => place(node).x)) + nodeWidth + lane + 4;
  const height = Math.max(...nodes.map((node) => place(node).y)) + NODE_HEIGHT + margin + 2;
  const boxes = nodes.map((node) => {
    const [{ box }, { x, y }] = [node, place(node)];
    const worst = findWorst(box);
    const look =
      worst.status === 'passed' && box.members.some((each) => listStale(each).length > 0) ? 'cancelled' : worst.status;
    const uses = box.siblings.length > 0 && `. It uses ${box.siblings.map(({ title }) => title).join(', ')}`;
    return markup`<a href="#flavor-${worst.name}" class="node ${look}" transform="translate(${x} ${y})">
      <title>${box.title}: ${note(box)}${uses}</title>
      <rect width="${nodeWidth}" height="${NODE_HEIGHT}" rx="8"/>
      <use href="#${look}" x="11" y="15" width="16" height="16"/>
      <text x="36" y="20" class="name">${label(box)}</text><text x="36" y="36" class="note">${note(box)}</text>
    </a>`;
  });
  return markup`<svg class="graph ${name}" width="${width}" viewBox="-2 ${-margin} ${width} ${height}" aria-label="The family">
    <path class="edge" d="${nodes.flatMap((node) => node.children.map((child) => edge(node, child)))}"/>${arrows}${boxes}
  </svg>`;
}

function drawSiblings(nodes: readonly Node[], { place, detour }: Layout, nodeWidth: number): Markup[] {
  const byBox = new Map(nodes.map((node) => [node.box, node]));
  return nodes.flatMap((to) =>
    to.box.siblings
      .flatMap((box) => byBox.get(box) ?? [])
      .map((from) => {
        const [start, end] = [place(from), place(to)];
        const [x, y] = [end.x + nodeWidth, end.y + 11];
        const line = `M${start.x + nodeWidth} ${start.y + NODE_HEIGHT - 11}${detour(from, to)}V${y}H${x}`;
        return markup`<path class="edge uses" d="${line}"/><path class="arrow" d="M${x} ${y}l7 -4v8z"/>`;
      }),
  );
}

function findWorst({ members }: Box): FlavorReport {
  const status = pickWorst(members.map((member) => member.status));
  return members.find((member) => member.status === status) ?? members[0];
}

/** The middle is cut, because variants differ at the end of their names. */
function label({ title }: Box): string {
  const half = MAX_NAME_LENGTH / 2;
  return title.length > MAX_NAME_LENGTH ? `${title.slice(0, half - 1)}…${title.slice(-half)}` : title;
}

function note(box: Box): string {
  const { members } = box;
  if (members.length === 1) return describeFlavor(members[0]);
  const worst = findWorst(box);
  const stale = members.filter((each) => listStale(each).length > 0).length;
  if (worst.status === 'passed' && stale > 0) return `${stale} of ${members.length} out of date`;
  const same = members.filter(({ status }) => status === worst.status);
  const word =
    worst.status === 'passed' && same.some((each) => describeFlavor(each) === 'built') ? 'built' : worst.status;
  return `${same.length < members.length ? `${same.length} of ` : ''}${members.length} variants ${word}`;
}

/** `arm64 build failed`: the architecture is named when it is the only one that has the status. */
function describeFlavor(flavor: FlavorReport): string {
  const { status, builds, suites, parentFailures } = flavor;
  if (parentFailures && status === 'blocked' && builds.every((build) => build.status !== status))
    return 'parent failed';
  if (status === 'passed' && listStale(flavor).length > 0) return 'out of date';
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
