import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Command } from 'commander';
import { describe, expect, test } from 'vitest';
import { readAs } from '../../../src/base/files/schema.js';
import { parseYaml, type YamlFile } from '../../../src/base/files/yaml.js';
import { COMMANDS } from '../../../src/cli/commands/index.js';
import * as library from '../../../src/index.js';
import { readDefaults } from '../../../src/config/project/defaults.js';
import { readWrittenKeys } from '../../../src/config/project/written-keys.js';
import { projectSchema } from '../../../src/config/project/project-file.js';
import { manifestSchema } from '../../../src/config/sources/manifest.js';
import { ROOT } from '../../support/cli.js';
import { blocksOf, PAGES, readPage } from '../../support/docs.js';

const READERS: ((file: YamlFile) => unknown)[] = [
  (file) => readDefaults(readAs(projectSchema, file).defaults, file.locate),
  readWrittenKeys,
  (file) => readAs(manifestSchema, file),
];

function program(): Command {
  const root = new Command().option('-C <dir>').option('--json').option('--verbose').exitOverride();
  root.configureOutput({ outputError: () => undefined });
  for (const register of COMMANDS) register(root, async () => undefined);
  return root;
}

async function parseCommandsIn(script: string): Promise<number> {
  const lines = [...script.replaceAll('\\\n', '').matchAll(/^\s*imgbuild (.*?)(?: +#.*| &&.*)?$/gm)].map(
    ([, line]) => line!,
  );
  for (const line of lines) {
    const words = line.match(/(?:'[^']*'|"[^"]*"|\S)+/g)!.map((word) => word.replace(/['"]/g, ''));
    await expect(program().parseAsync(words, { from: 'user' }), line).resolves.toBeDefined();
  }
  return lines.length;
}

describe.each(PAGES)('%s', (page) => {
  test('shows commands and files that imgbuild accepts', async () => {
    await parseCommandsIn(blocksOf(page, 'sh').join('\n'));
    // A workflow's steps are not ours to check here.
    for (const block of blocksOf(page, 'yaml').filter((text) => !/uses:|script:/.test(text))) {
      const refusals = READERS.flatMap((read) => {
        try {
          return read(parseYaml(block, page)) ? [] : ['empty'];
        } catch (error) {
          return [String(error)];
        }
      });
      expect(refusals.length, `${block}\n${refusals.join('\n')}`).toBeLessThan(3);
    }
  });

  test('links to pages and headings that exist', () => {
    for (const [link, file, anchor] of readPage(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)) {
      const target = file ? join(dirname(page), file) : page;
      expect(existsSync(ROOT + target), link).toBe(true);
      const anchors = () =>
        [...readPage(target).matchAll(/^#+ (.*)$/gm)].map(([, title]) =>
          title!
            .toLowerCase()
            .replace(/[^\w -]/g, '')
            .replaceAll(' ', '-'),
        );
      if (anchor) expect(anchors(), link).toContain(anchor);
    }
  });
});

test('every command has examples in its help that parse, and a place in the manual', async () => {
  const leaves = program().commands.flatMap((command) => (command.commands.length > 0 ? command.commands : [command]));
  for (const command of leaves) {
    let help = '';
    command.configureOutput({ writeOut: (text) => void (help += text) }).outputHelp();
    expect(await parseCommandsIn(help.replace(/^[^]*\nExamples:/, '')), command.name()).toBeGreaterThan(0);
    expect(readPage('docs/commands.md')).toMatch(new RegExp(`\`(\\w+ )?${command.name()}\``));
  }
});

test("the manual names all of the library's exports", () => {
  for (const name of Object.keys(library))
    expect(readPage('docs/commands.md').replace(/^[^]*## The library/, '')).toContain(`\`${name}\``);
});
