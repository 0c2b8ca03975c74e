import type { Command } from 'commander';
import { markdownText } from '../base/markdown.js';
import { ImgbuildError, type SeveralFlavors, type SeveralResult, type StoppedFlavor } from '../index.js';
import { list, type CommandReply } from './command.js';
import { tally } from './table.js';

/** The name of an argument that needs at least one flavor, unless `--all` is given. */
export const FLAVORS_OR_ALL = 'flavor';

export function withFlavorsOrAll(command: Command): Command {
  return command
    .argument(`[${FLAVORS_OR_ALL}...]`, 'one or more flavors, or globs such as "py*"', list)
    .option('--all', 'select every flavor');
}

/** One flavor's own name gets that flavor's reply. A glob gets the reply for several, however many it matches. */
export async function replyForFlavors(
  selection: Required<Pick<SeveralFlavors, 'flavors'>> & SeveralFlavors,
  one: (flavor: string) => Promise<CommandReply>,
  several: (selection: SeveralFlavors) => Promise<CommandReply>,
): Promise<CommandReply> {
  const [name, ...others] = selection.flavors;
  if (name === undefined || others.length > 0 || selection.all || /[*?[]/.test(name)) return several(selection);
  return one(name).catch((error: unknown) => {
    // The name is that of a file with variants.
    if (error instanceof ImgbuildError && error.code === 'ambiguous-flavor') return several(selection);
    throw error;
  });
}

/** Each flavor's own reply in turn. */
export function joinReplies<Result extends { readonly flavor: string }>(
  result: SeveralResult<Result>,
  reply: (own: Result) => CommandReply,
): CommandReply {
  const replies = result.flavors.map((own) => (isStopped(own) ? stoppedReply(own) : reply(own)));
  return { json: result, outcome: result.outcome, text: replies.map(({ text }) => text).join('\n\n') };
}

/** For commands that write: also the count of outcomes, and GitHub's outputs and summary. */
export function joinWriteReplies<Result extends { readonly flavor: string; readonly outcome: string }>(
  title: string,
  result: SeveralResult<Result>,
  reply: (own: Result) => CommandReply,
): CommandReply {
  const joined = joinReplies(result, reply);
  const total = tally(result.flavors.map(({ outcome }) => ({ status: outcome })));
  const replies = result.flavors.map((own) => ({ ...(isStopped(own) ? stoppedReply(own) : reply(own)), own }));
  const sections = replies.map(({ own, summary = '' }) => `**${markdownText(own.flavor)}**\n\n${summary}`);
  const tags = replies.flatMap(({ outputs }) => (outputs?.tags ? [outputs.tags] : []));
  return {
    ...joined,
    text: `${joined.text}\n\nFlavors: ${total}`,
    outputs: { tags: tags.join('\n'), json: JSON.stringify(result) },
    summary: [`## ${title}: ${total}`, ...sections].join('\n\n'),
  };
}

function isStopped(own: object): own is StoppedFlavor {
  return 'code' in own;
}

function stoppedReply(own: StoppedFlavor): CommandReply {
  const text = `${own.outcome}: ${own.reason}`;
  return { json: own, text: `${own.flavor}: ${text}`, summary: markdownText(text) };
}
