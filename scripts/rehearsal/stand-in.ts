// What a stand-in upstream holds: the files, entry points and awkward requirements that the recipes meet in the real
// one, and just enough code for its smoke script. Where a recipe is wrong, a stand-in's build fails or a requirement
// cannot be met.

export type Files = Readonly<Record<string, string>>;

export interface StandIn {
  /** The folder of its Python package, which gets REVISION and the modules that patches add. */
  readonly folder: string;
  /** What that package is imported as in an image. */
  readonly module: string;
  readonly files: Files;
  /** Added to the ends of those files after the pin. */
  readonly atTip?: Files;
  /** What the package index has of its release: wheels, made of the folders of their names, and source packages. */
  readonly released?: { readonly wheels: readonly string[]; readonly sdists?: Readonly<Record<string, Files>> };
}

export const lines = (...all: string[]) => `${all.join('\n')}\n`;
export const setup = (name: string, rest = '', where = '.') =>
  lines(
    'from setuptools import find_namespace_packages, setup',
    `setup(name='${name}', version='1.0', package_dir={'': '${where}'},`,
    `      packages=find_namespace_packages('${where}', exclude=['build*', 'jaxlib*', 'pip_package']), ${rest})`,
  );
export const requires = (...names: string[]) => `install_requires=[${names.map((name) => `'${name}'`).join(', ')}]`;

export function python(name: string, module: string, rest = '', files: Files = {}, where = '.'): StandIn {
  return { folder: `${where}/${module}`, module, files: { 'setup.py': setup(name, rest, where), ...files } };
}
