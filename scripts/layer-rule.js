import path from 'node:path';

/**
 * The folders of src, top to bottom. A folder imports from every row below its own, and from no other folder of its
 * row. docs/architecture.md has the same table.
 */
const ROWS = [
  ['cli'],
  ['index'],
  ['nightly'],
  ['ci', 'report', 'setup', 'triage'],
  ['inspect'],
  ['release', 'verify', 'build', 'sources'],
  ['run'],
  ['catalog'],
  ['config'],
  ['adapters'],
  ['oci'],
  ['base'],
];
const SRC = path.resolve(import.meta.dirname, '../src');

const topFolder = (file) =>
  path
    .relative(SRC, file)
    .split(path.sep)[0]
    .replace(/\.[jt]s$/, '');
const findRow = (folder) => ROWS.findIndex((row) => row.includes(folder));

/** A folder that is in no row may neither import nor be imported. */
function isAllowed(from, to) {
  return findRow(from) >= 0 && (from === to || findRow(from) < findRow(to));
}

export const layers = {
  meta: { type: 'problem', messages: { layer: '{{from}} may not import {{to}}: see docs/architecture.md' } },
  create(context) {
    const from = topFolder(context.filename);
    const check = ({ source }) => {
      const specifier = source?.value;
      if (typeof specifier !== 'string' || !specifier.startsWith('.') || specifier.endsWith('/package.json')) return;
      const to = topFolder(path.resolve(path.dirname(context.filename), specifier));
      if (!isAllowed(from, to)) context.report({ node: source, messageId: 'layer', data: { from, to } });
    };
    return {
      ImportDeclaration: check,
      ImportExpression: check,
      ExportNamedDeclaration: check,
      ExportAllDeclaration: check,
    };
  },
};
