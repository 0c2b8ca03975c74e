/** Text that stays text in GitHub's Markdown: no markup, no mention, no end of a table row. */
export function markdownText(text: string): string {
  return text
    .replace(/[&<>]/g, (char) => `&#${char.charCodeAt(0)};`)
    .replace(/[\\`*_[\]|~$!]/g, '\\$&')
    .replace(/@(?!sha\d)|(?<!&)#(?=\d)/g, '$&&#8203;')
    .replace(/\r\n|\r|\n/g, '<br>');
}

export function markdownTable(head: readonly string[], rows: readonly (readonly string[])[]): string {
  const line = (cells: readonly string[]): string => `| ${cells.join(' | ')} |`;
  return [line(head), line(head.map(() => '---')), ...rows.map((row) => line(row.map(markdownText)))].join('\n');
}

/** A fence longer than any inside the text. */
export function markdownCode(text: string): string {
  const fence = '`'.repeat([...text.matchAll(/`+/g)].reduce((most, [run]) => Math.max(most, run.length + 1), 3));
  return `${fence}\n${text}\n${fence}`;
}
