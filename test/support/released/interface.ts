import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Command } from 'commander';
import ts from 'typescript';

// Each function lists one part of the interface, with one fact a line. A later version may add lines, and may lose none.

/** Commands with their aliases, flags, choices and numbers of arguments. */
export function listCommands(registrations: readonly ((program: Command, perform: any) => void)[]): string[] {
  const program = new Command();
  for (const register of registrations) register(program, async () => undefined);
  const visit = (command: Command, prefix: string): string[] => {
    const name = prefix + command.name();
    const { registeredArguments: operands } = command;
    const least = operands.filter(({ required }) => required).length;
    const most = operands.some(({ variadic }) => variadic) ? Infinity : operands.length;
    const flags = command.options.flatMap(({ long, short, required, variadic, mandatory, argChoices, envVar }) => [
      ...[long, short].flatMap((flag) => (flag ? [`${flag} ${required ? 'takes a value' : 'is a switch'}`] : [])),
      ...(variadic ? [`${long} takes several values`] : []),
      ...(argChoices ?? []).map((choice) => `${long} takes ${choice}`),
      ...(envVar ? [`${long} reads ${envVar}`] : []),
      ...(mandatory ? [] : [`${long} is optional`]),
    ]);
    return [
      ...command.aliases().map((alias) => `${name} is also called ${alias}`),
      ...[0, 1, 2]
        .filter((count) => count >= least && count <= most)
        .map((count) => `${name} takes arguments: ${count}`),
      ...flags.map((flag) => `${name} ${flag}`),
      ...command.commands.flatMap((child) => visit(child, `${name} `)),
    ];
  };
  return sorted(program.commands.flatMap((command) => visit(command, '')));
}

/** The keys of the three files, with the types and values that each takes. */
export function listFileKeys(root: string): string[] {
  return sorted(
    ['imgbuild', 'flavor', 'manifest'].flatMap((file) => {
      const schema = JSON.parse(readFileSync(join(root, `docs/schemas/${file}.schema.json`), 'utf8'));
      const visit = (node: any, path: string): string[] => {
        if (typeof node !== 'object') return [];
        const target = node.$ref
          ?.split('/')
          .slice(1)
          .reduce((parent: any, key: string) => parent[key], schema);
        const alternatives = [target ?? [], node.anyOf ?? [], node.oneOf ?? [], node.allOf ?? []].flat();
        return [
          ...[node.type ?? []].flat().map((type) => `${path}: ${type}`),
          ...[node.enum ?? node.const ?? []].flat().map((value) => `${path} = ${JSON.stringify(value)}`),
          ...alternatives.flatMap((each) => visit(each, path)),
          ...Object.entries(node.properties ?? {}).flatMap(([key, each]) => visit(each, `${path}.${key}`)),
          ...visit(node.additionalProperties, `${path}.*`),
          ...visit(node.items, `${path}[]`),
        ];
      };
      return visit(schema, file);
    }),
  );
}

/** Every export of the library, down to each option and each field of a result. `--json` prints those results. */
export function listExports(root: string): string[] {
  const entry = join(root, 'src/index.ts');
  const { config } = ts.readConfigFile(join(root, 'tsconfig.json'), ts.sys.readFile);
  const program = ts.createProgram([entry], ts.convertCompilerOptionsFromJson(config.compilerOptions, root).options);
  const checker = program.getTypeChecker();
  const isForeign = (symbol?: ts.Symbol) =>
    symbol?.declarations?.some((each) => each.getSourceFile().fileName.includes('/node_modules/'));

  const visit = (type: ts.Type, path: string, outer: ts.Type[]): string[] => {
    if (outer.includes(type) || type.flags & (ts.TypeFlags.VoidLike | ts.TypeFlags.Never)) return [];
    const descend = (inner: ts.Type, suffix: string) => visit(inner, path + suffix, [...outer, type]);
    if (type.isUnion()) return type.types.flatMap((member) => descend(member, ''));
    if (type.isStringLiteral()) return [`${path}: string`, `${path} = "${type.value}"`];
    if (type.flags & ts.TypeFlags.StringLike) return [`${path}: string`];
    if (!(type.flags & (ts.TypeFlags.Object | ts.TypeFlags.Intersection)))
      return [`${path}: ${checker.typeToString(checker.getBaseTypeOfLiteralType(type))}`];
    if (checker.isArrayLikeType(type)) return descend(type.getNumberIndexType()!, '[]');
    const [call] = type.getCallSignatures();
    if (call) {
      return [
        ...call.parameters.flatMap((parameter) => descend(checker.getTypeOfSymbol(parameter), '(argument)')),
        ...descend(checker.getAwaitedType(call.getReturnType())!, '()'),
      ];
    }
    const { symbol } = type;
    if (isForeign(symbol) && symbol.flags & ts.SymbolFlags.Interface) return [`${path}: ${symbol.name}`];
    const values = type.getStringIndexType();
    return [
      ...(values ? descend(values, '.*') : []),
      ...type
        .getProperties()
        .filter((property) => !isForeign(property))
        .flatMap((property) => descend(checker.getTypeOfSymbol(property), `.${property.name}`)),
    ];
  };

  const exported = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(entry)!)!);
  return sorted(
    exported.flatMap((alias) => {
      const symbol = alias.flags & ts.SymbolFlags.Alias ? checker.getAliasedSymbol(alias) : alias;
      const type =
        symbol.flags & ts.SymbolFlags.Type ? checker.getDeclaredTypeOfSymbol(symbol) : checker.getTypeOfSymbol(symbol);
      const kind = symbol.flags & ts.SymbolFlags.Value ? 'value' : 'type';
      return [`${alias.name} is a ${kind}`, ...visit(type, alias.name, [])];
    }),
  );
}

/** The fields that a JSON document has, with their types. */
export function listFields(value: unknown, path: string): string[] {
  if (Array.isArray(value))
    return sorted([`${path}: array`, ...value.flatMap((item) => listFields(item, `${path}[]`))]);
  if (value === null || typeof value !== 'object') return [`${path}: ${value === null ? 'null' : typeof value}`];
  return sorted(Object.entries(value).flatMap(([key, inner]) => listFields(inner, `${path}.${key}`)));
}

const sorted = (lines: string[]) => [...new Set(lines)].sort();
