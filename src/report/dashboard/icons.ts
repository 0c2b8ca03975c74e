import type { Status } from '../sitrep.js';
import { markup, type Markup } from './html.js';

/** Each status has a shape of its own, so that it can be told without its colour. */
export const ICONS = markup`<svg class="symbols" aria-hidden="true">
  <symbol id="passed" viewBox="0 0 16 16"><circle cx="8" cy="8" r="7.5"/><path class="cut" d="m4.7 8.2 2.3 2.3 4.3-4.7"/></symbol>
  <symbol id="failed" viewBox="0 0 16 16"><rect x="1" y="1" width="14" height="14" rx="2.5"/><path class="cut" d="m5.3 5.3 5.4 5.4m0-5.4-5.4 5.4"/></symbol>
  <symbol id="cancelled" viewBox="0 0 16 16"><path d="M7.1 1.3a1 1 0 0 1 1.8 0l6.9 12.2a1 1 0 0 1-.9 1.5H1.1a1 1 0 0 1-.9-1.5z"/><path class="cut" d="M8 5.6v3.7m0 2.9v.1"/></symbol>
  <symbol id="pending" viewBox="0 0 16 16"><path class="line" d="M8 1.5a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM8 4.5V8l2.5 1.5"/></symbol>
  <symbol id="blocked" viewBox="0 0 16 16"><path class="line" d="M8 1.5a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM3.5 12.5l9-9"/></symbol>
  <symbol id="skipped" viewBox="0 0 16 16"><path class="line" d="M4 8h8"/></symbol>
</svg>`;

export function icon(status: Status, label: string = status): Markup {
  return markup`<svg class="icon ${status}" role="img" aria-label="${label}"><use href="#${status}"/></svg>`;
}
