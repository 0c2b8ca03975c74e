import { groupBy } from '../../base/collections.js';
import { count, formatBytes, formatSeconds } from '../../base/text.js';
import { wentWrong } from '../../run/status.js';
import { pickWorst, type FlavorReport, type ReleaseReport } from '../sitrep.js';
import { lineChart, type Chart, type ChartPoint } from './chart.js';
import { markup, type Markup } from './html.js';
import { icon } from './icons.js';

const MOST_CHARTS = 16;
const MOST_OPEN = 3;
const MOST_IN_STRIP = 30;
const TIME = {
  format: (seconds: number): string => formatSeconds(seconds).replace(/(?<=[hm])00[ms]$/, ''),
  steps: [0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, ...[1, 2, 5, 10, 15, 30, 60, 120, 360].map((minutes) => minutes * 60)],
};

interface Sample extends ChartPoint, Pick<Chart, 'format' | 'steps'> {
  readonly chart: string;
  readonly series: string;
}

/** One fold a flavor. Those in trouble start open, or with none in trouble, the first few. */
export function trends(flavors: readonly FlavorReport[], startsClosed: boolean): Markup | undefined {
  const released = flavors.filter(({ nights }) => nights.some(({ images }) => images.length > 0));
  if (released.length === 0) return undefined;
  const open = (released.some(wentWrong) ? released.filter(wentWrong) : released).slice(
    0,
    startsClosed ? 0 : MOST_OPEN,
  );
  const folds = released.map((flavor) => {
    const ticks = flavor.nights.map(({ date, tag }) => (date ? tag.slice(Math.max(0, tag.indexOf(date))) : tag));
    const charts = buildCharts(flavor.nights);
    return markup`<details class="trend" id="trend-${flavor.name}"${open.includes(flavor) && ' open'}>
      <summary><b>${flavor.name}</b> <small>${count(ticks.length, 'release')}</small>${strip(flavor.nights)}</summary>
      <div class="charts">${charts.slice(0, MOST_CHARTS).map((chart) => lineChart(chart, ticks))}</div>
      ${charts.length > MOST_CHARTS && markup`<p class="empty">${charts.length - MOST_CHARTS} more are in sitrep.json.</p>`}
    </details>`;
  });
  return markup`${folds}`;
}

/** How the suites did on each of the last releases. */
function strip(nights: readonly ReleaseReport[]): Markup | undefined {
  if (nights.every(({ images }) => images.every(({ suites }) => suites.length === 0))) return undefined;
  const marks = nights.slice(-MOST_IN_STRIP).map(({ tag, images }) => {
    const status = pickWorst(images.flatMap(({ suites }) => suites.map((suite) => suite.status)));
    return markup`<span title="${tag}: ${status === 'skipped' ? 'not tested' : status}">${icon(status)}</span>`;
  });
  return markup`<span class="strip" aria-hidden="true">${marks}</span>`;
}

function buildCharts(nights: readonly ReleaseReport[]): Chart[] {
  const samples = nights.flatMap((night, at) => collectSamples(night).map((sample) => ({ ...sample, at })));
  const order = ['Size', 'Build time', 'Test time'].reverse();
  const charts = [...groupBy(samples, ({ chart }) => chart)].map(([title, all]) => ({
    title,
    format: all[0].format,
    steps: all[0].steps,
    series: [...groupBy(all, ({ series }) => series)].map(([name, own]) => {
      const byNight = new Map(own.map((sample) => [sample.at, sample]));
      return { name, points: nights.map((_, at) => byNight.get(at)) };
    }),
  }));
  return charts.sort((left, right) => order.indexOf(right.title) - order.indexOf(left.title));
}

function collectSamples({ images }: ReleaseReport): Sample[] {
  return images.flatMap(({ arch, size, buildSeconds, suites }) => [
    { chart: 'Size', series: arch, value: size, format: formatBytes },
    ...(buildSeconds ? [{ chart: 'Build time', series: arch, value: buildSeconds, ...TIME }] : []),
    ...suites.flatMap(({ suite, status, seconds, metrics }) => {
      const failed = status === 'failed';
      return [
        { chart: 'Test time', series: `${suite} ${arch}`, value: seconds, failed, ...TIME },
        ...metrics.map(({ name, cell, case: testCase, value }) => ({
          chart: `${suite}: ${name}`,
          value,
          format: formatNumber,
          series: [testCase, cell, arch].filter(Boolean).join(' '),
        })),
      ];
    }),
  ]);
}

function formatNumber(value: number): string {
  const size = Math.abs(value);
  if (size !== 0 && (size >= 1e6 || size < 1e-3)) return value.toExponential(2).replace('+', '');
  return String(size >= 1000 ? Math.round(value) : Number(value.toPrecision(3)));
}
