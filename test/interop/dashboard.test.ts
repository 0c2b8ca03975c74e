import { pathToFileURL } from 'node:url';
import { chromium, type Browser, type BrowserContextOptions, type Page } from 'playwright-core';
import { afterAll, beforeAll, expect, it, onTestFinished } from 'vitest';
import { renderDashboard } from '../../src/report/dashboard/page.js';
import { useProjectFixtures } from '../support/project-fixture.js';
import { ReleaseFixture } from '../support/release-fixture.js';
import { ROOT, run } from '../support/cli.js';
import { badNight, manyVariants } from '../unit/report/made-up.js';

const MARKUP = `"'></title></code></svg><img src=x onerror="document.title='run'"><script>document.title='run'</script>&amp;`;
const QUIET = ['--disable-gpu', '--disable-quic', '--disable-background-networking', '--disable-component-update'];

const newFixture = useProjectFixtures();
let browser: Browser;

beforeAll(async () => {
  const executablePath = process.env.CHROMIUM ?? (await run('sh', ['-c', 'command -v chromium']));
  browser = await chromium.launch({ executablePath, args: [...QUIET, '--disable-lcd-text'] });
});
afterAll(() => browser?.close());

async function newPage(options: BrowserContextOptions = {}): Promise<Page> {
  const page = await browser.newPage({ offline: true, viewport: { width: 1280, height: 900 }, ...options });
  onTestFinished(() => page.close());
  return page;
}

async function showBadNight(options?: BrowserContextOptions): Promise<Page> {
  const page = await newPage(options);
  await page.setContent(renderDashboard(badNight()));
  return page;
}

it("shows markup in a test's name, message, cell and metric as text, and loads nothing", async () => {
  const fixture = await newFixture();
  const xml = MARKUP.replace(/[&<>"]/g, (char) => `&#${char.charCodeAt(0)};`);
  fixture.folder.write({
    'made/junit.xml': `<testsuite><testcase name="${xml}"><failure message="${xml}"/></testcase></testsuite>`,
    'made/train_metrics.json': JSON.stringify({ [MARKUP]: 1.5 }),
  });
  const unit = { host: ['sh', '-c', 'cp made/* "$IMGBUILD_RESULTS"'], arch: ['amd64'], matrix: { MODE: [MARKUP] } };
  const releases = new ReleaseFixture(fixture, { unit });
  await releases.release();
  await releases.verify();
  fixture.record('base', 'amd64', { status: 'failed', reason: MARKUP });
  await fixture.folder.json(['report', '--needs', JSON.stringify({ [MARKUP]: { result: 'failure' } })], 1);

  // The page's policy is lifted, so that the escaping alone is on trial.
  const page = await newPage({ bypassCSP: true });
  const requests: string[] = [];
  page.on('request', (request) => requests.push(request.url()));
  const url = pathToFileURL(fixture.folder.file('.imgbuild/report/index.html')).href;
  await page.goto(url);
  expect(await page.locator('.case').innerText()).toBe(MARKUP);
  expect(await page.locator('pre').innerText()).toContain(MARKUP);
  expect(await page.locator('figcaption').allInnerTexts()).toContain(`unit: ${MARKUP}`);
  expect(await page.locator('img, script').count()).toBe(0);
  expect(await page.title()).toMatch(/^Failing: 3 problems/);
  expect(requests).toEqual([url]);
  await page.setViewportSize({ width: 360, height: 700 });
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(360);
});

it('tells each status by shape and word, and leads from the graph to the flavor', async () => {
  const page = await showBadNight();
  if (process.env.UPDATE_SCREENSHOT) {
    const { y, height } = (await page.locator('#trend-maxtext').boundingBox())!;
    const clip = { x: 0, y: 0, width: 1280, height: y + height };
    await page.screenshot({ path: `${ROOT}docs/dashboard.png`, fullPage: true, clip });
  }
  const node = (name: string) => page.locator(`.node[href="#flavor-${name}"]:visible`);
  const look = async (name: string) => [
    await node(name).locator('use').getAttribute('href'),
    await node(name).locator('.note').textContent(),
  ];
  expect(await look('jax')).toEqual(['#passed', 'passed']);
  expect(await look('maxtext')).toEqual(['#failed', 'amd64 tests failed']);
  expect(await look('pax')).toEqual(['#blocked', 'arm64 blocked']);
  await node('maxtext').click();
  expect(await page.locator('tr:target').innerText()).toContain('1/412 failed');
  await page.locator('#trend-jax summary').click();
  expect(await page.locator('#trend-jax figcaption:visible').allInnerTexts()).toEqual([
    'Size',
    'Build time',
    'Test time',
  ]);
});

it.each(['light', 'dark'] as const)('has readable text in the %s scheme', async (colorScheme) => {
  const page = await showBadNight({ colorScheme });
  const luminance = async (selector: string, property: string) => {
    const colour = await page.evaluate<string>(`getComputedStyle(document.querySelector('${selector}')).${property}`);
    const [red, green, blue] = colour.match(/\d+/g)!.map((part) => ((Number(part) / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * red! + 0.7152 * green! + 0.0722 * blue! + 0.05;
  };
  const card = await luminance('.card', 'backgroundColor');
  expect(card > 0.5).toBe(colorScheme === 'light');
  for (const selector of ['tbody th', 'small', 'li.passed b', 'li.failed b', 'li.blocked b']) {
    const text = await luminance(selector, 'color');
    expect(Math.max(card / text, text / card), selector).toBeGreaterThan(4.5);
  }
});

it.each([360, 700, 1024, 1280])('needs no sideways scrolling at %i pixels', async (width) => {
  const page = await showBadNight({ viewport: { width, height: 800 } });
  const overflowing = `[...document.querySelectorAll('html, .card')].filter((box) => box.scrollWidth > box.clientWidth).length`;
  expect(await page.evaluate(overflowing)).toBe(0);
  expect(await page.locator('.graph:visible').count()).toBe(1);
});

it.each([360, 1280])('folds 100 variants at %i pixels, but not those that went wrong', async (width) => {
  const page = await newPage({ viewport: { width, height: 800 } });
  await page.setContent(renderDashboard(manyVariants()));
  expect(await page.locator('.graph:visible .note').allTextContents()).toEqual([
    'built',
    '1 of 25 variants failed',
    '1 of 25 variants blocked',
    '2 of 50 variants blocked',
  ]);
  expect(await page.locator('.graph:visible .uses').count()).toBe(2);
  expect(await page.locator('#status tbody tr:visible').count()).toBe(5);
  expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(width);
  await page.locator('.node.failed:visible').click();
  expect(await page.locator('tr:target th').innerText()).toBe('python-3.14-alpine');
  await page.locator('#status summary').first().click();
  expect(await page.locator('#status tbody tr:visible').count()).toBe(29);
});
