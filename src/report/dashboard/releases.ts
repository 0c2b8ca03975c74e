import type { FlavorReport, Status } from '../sitrep.js';
import { listCells, listNotes, listStages, type StatusNote } from '../status/wording.js';
import { markup, type Markup } from './html.js';
import { icon } from './icons.js';

const TONES: Record<StatusNote['kind'], Status> = {
  problem: 'failed',
  unknown: 'cancelled',
  stale: 'cancelled',
  held: 'blocked',
  warning: 'cancelled',
  ready: 'pending',
  soaking: 'pending',
};

/** What `imgbuild status` shows. */
export function releaseTable(flavors: readonly FlavorReport[]): Markup | undefined {
  const all = flavors.flatMap(({ releases }) => releases ?? []);
  if (all.every(({ latest, unread }) => !latest && unread.length === 0)) return undefined;
  const titles = listStages(all);
  const rows = all.map((status) => {
    const cells = listCells(status).map(
      ({ name, age }, index) =>
        markup`<td data-label="${titles[index]}"><code>${name}</code>${age && markup` <small>${age}</small>`}</td>`,
    );
    const notes = listNotes(status).map(({ kind, text }) => note(TONES[kind], kind, text));
    const calm = status.latest ? note('passed', 'ok', '') : note('skipped', 'not released', '');
    return markup`<tr><th scope="row">${status.flavor}</th>${cells}<td><ul>${notes.length > 0 ? notes : calm}</ul></td></tr>`;
  });
  return markup`<table class="releases">
    <thead><tr><th>Flavor</th>${titles.map((title) => markup`<th>${title}</th>`)}<th>State</th></tr></thead><tbody>${rows}</tbody>
  </table>`;
}

function note(tone: Status, kind: string, text: string): Markup {
  return markup`<li class="${tone}">${icon(tone, kind)}<span><b>${kind}</b> ${text}</span></li>`;
}
