import path from 'node:path';

/** Top to bottom. A module imports from lower layers, and from its own layer only along an arrow. */
const LAYERS = ['surface', 'flows', 'steps', 'state', 'model', 'outside', 'base'];
const ARROWS = {
  cli: ['index'],
  pipeline: ['triage', 'report', 'ci', 'setup'],
  project: ['tags', 'sources'],
  docker: ['oci'],
};
const SRC = path.resolve(import.meta.dirname, '../src');

function locate(file) {
  const [top, next] = path
    .relative(SRC, file)
    .replace(/\.[jt]s$/, '')
    .split(path.sep);
  return top === 'cli' || top === 'index' ? { layer: 'surface', module: top } : { layer: top, module: next };
}

function isAllowed(from, to) {
  if (!LAYERS.includes(from.layer) || !LAYERS.includes(to.layer)) return false;
  if (from.layer !== to.layer) return LAYERS.indexOf(from.layer) < LAYERS.indexOf(to.layer);
  return from.layer === 'base' || from.module === to.module || (ARROWS[from.module] ?? []).includes(to.module);
}

export const layers = {
  meta: { type: 'problem', messages: { layer: '{{from}} may not import {{to}}: see docs/architecture.md' } },
  create(context) {
    const from = locate(context.filename);
    const check = ({ source }) => {
      const specifier = source?.value;
      if (typeof specifier !== 'string' || !specifier.startsWith('.') || specifier.endsWith('/package.json')) return;
      const to = locate(path.resolve(path.dirname(context.filename), specifier));
      if (isAllowed(from, to)) return;
      const data = { from: `${from.layer}/${from.module}`, to: `${to.layer}/${to.module}` };
      context.report({ node: source, messageId: 'layer', data });
    };
    return {
      ImportDeclaration: check,
      ImportExpression: check,
      ExportNamedDeclaration: check,
      ExportAllDeclaration: check,
    };
  },
};
