import { printable } from '../../base/text.js';

/** Text that is markup already. All else is escaped. */
export class Markup {
  constructor(readonly text: string) {}
}

export type HtmlContent = Markup | string | number | false | undefined | readonly HtmlContent[];

/** A template whose values stay text, in an element and in a quoted attribute. */
export function markup(parts: TemplateStringsArray, ...values: HtmlContent[]): Markup {
  return new Markup(parts.map((part, index) => part.replace(/\n +/g, '\n') + render(values[index])).join(''));
}

function render(content: HtmlContent): string {
  if (content === false || content === undefined) return '';
  if (content instanceof Markup) return content.text;
  if (typeof content === 'number') return String(Math.round(content * 10) / 10);
  if (typeof content === 'string') return printable(content).replace(/[&<>"']/g, (char) => `&#${char.charCodeAt(0)};`);
  return content.map(render).join('');
}
