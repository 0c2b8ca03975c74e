import { markup, type Markup } from './html.js';

const [WIDTH, HEIGHT] = [280, 116];
const [LEFT, RIGHT, TOP, BOTTOM] = [50, 272, 8, 94];
/** The style sheet has this many colours and dashes. */
const MOST_SERIES = 6;
const MOST_GRID_LINES = 6;

export interface ChartPoint {
  readonly value: number;
  readonly failed?: boolean;
}

export interface Series {
  readonly name: string;
  /** One for each tick. A gap breaks the line. */
  readonly points: readonly (ChartPoint | undefined)[];
}

export interface Chart {
  readonly title: string;
  readonly series: readonly Series[];
  readonly format: (value: number) => string;
  /** The round distances between grid lines, for a unit that is not decimal. */
  readonly steps?: readonly number[];
}

/** A line chart over the ticks, with each line's latest value and its change in the legend. */
export function lineChart({ title, series: all, format, steps }: Chart, ticks: readonly string[]): Markup {
  const series = all.slice(0, MOST_SERIES);
  const levels = chooseGridLines(
    series.flatMap(({ points }) => points.flatMap((point) => point?.value ?? [])),
    steps,
  );
  const [low = 0, high = 1] = [levels[0], levels.at(-1)];
  const x = (index: number): number => LEFT + (RIGHT - LEFT) * (ticks.length > 1 ? index / (ticks.length - 1) : 0.5);
  const y = (value: number): number => BOTTOM - ((BOTTOM - TOP) * (value - low)) / (high - low);
  const grid = levels.map(
    (value) => markup`<path class="grid" d="M${LEFT} ${y(value)}H${RIGHT}"/>
      <text x="${LEFT - 6}" y="${y(value) + 3.5}" text-anchor="end">${format(value)}</text>`,
  );
  const lines = series.map(({ name, points }, order) => {
    const path = points.map((point, at) => point && markup`${points[at - 1] ? 'L' : 'M'}${x(at)} ${y(point.value)}`);
    const marks = points.map((point, at) => {
      if (!point) return undefined;
      const tip = markup`<title>${ticks[at]}, ${name}: ${format(point.value)}${point.failed && ', failed'}</title>`;
      if (point.failed)
        return markup`<use class="failed" href="#failed" x="${x(at) - 5}" y="${y(point.value) - 5}" width="10" height="10">${tip}</use>`;
      const isEnd = !points[at + 1];
      return markup`<circle${isEnd && markup` class="end"`} cx="${x(at)}" cy="${y(point.value)}" r="2.5">${tip}</circle>`;
    });
    return markup`<g class="s${order}"><path class="series" d="${path}"/>${marks}</g>`;
  });
  const legend = series.map(({ name, points }, order) => {
    const [before, latest] = [-2, -1].map((place) => points.filter(Boolean).at(place)?.value);
    return markup`<li><svg class="s${order}" aria-hidden="true"><path class="series" d="M1 4h18"/></svg>
      <span>${name}</span><small>${describeTrend(before, latest)}</small><b>${latest !== undefined && format(latest)}</b></li>`;
  });
  return markup`<figure><figcaption>${title}</figcaption>
    <svg class="chart" viewBox="0 0 ${WIDTH} ${HEIGHT}" role="img" aria-label="${title}">${grid}${lines}
      ${ticks.length > 1 && markup`<text x="${LEFT}" y="${HEIGHT - 6}">${ticks[0]}</text>`}
      <text x="${x(ticks.length - 1)}" y="${HEIGHT - 6}" text-anchor="${ticks.length > 1 ? 'end' : 'middle'}">${ticks.at(-1)}</text>
    </svg>
    <ul>${legend}${all.length > series.length && markup`<li><small>and ${all.length - series.length} more in sitrep.json</small></li>`}</ul>
  </figure>`;
}

/** Round values that enclose the data. They span a fifth of its size at least, so that noise is not a cliff. */
function chooseGridLines(values: readonly number[], steps: readonly number[] = []): number[] {
  const least = values.reduce((best, value) => Math.min(best, value));
  const most = values.reduce((best, value) => Math.max(best, value));
  const span = Math.max(most - least, Math.abs(most) / 5) || 1;
  const decimal = [1, 2, 5, 10].map((factor) => factor * 10 ** Math.floor(Math.log10(span / 3)));
  const step = [...steps, ...decimal].find((each) => each >= span / 3) ?? span;
  const low = Math.max((least + most - span) / 2, least >= 0 ? 0 : -Infinity);
  const first = Math.floor(low / step + 1e-9);
  const length = Math.min(MOST_GRID_LINES, Math.ceil((low + span) / step - 1e-9) - first + 1);
  return Array.from({ length }, (_, index) => (first + index) * step);
}

function describeTrend(before: number | undefined, latest: number | undefined): string {
  const percent = before && latest !== undefined ? ((latest - before) / Math.abs(before)) * 100 : 0;
  return Math.abs(percent) < 0.5 ? '' : `${percent > 0 ? '+' : '−'}${Math.abs(percent).toFixed(0)}%`;
}
