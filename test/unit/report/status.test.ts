import { Readable } from 'node:stream';
import { afterEach, describe, expect, it, vi } from 'vitest';
import { redactor } from '../../../src/base/redact.js';
import { renderDashboard } from '../../../src/report/dashboard/page.js';
import { readEnd } from '../../../src/report/failure-details.js';
import { measureAge } from '../../../src/report/status/age.js';
import { flavor, sitrep, suite } from './made-up.js';

describe("a release's age", () => {
  afterEach(() => void vi.useRealTimers());

  it.each([
    ['its build', '2026-01-09', '2026-01-09T03:00:00Z', 'UTC', 9],
    ['the day of its tag, for an image that was reused', '2026-01-09', '2026-01-01T03:00:00Z', 'UTC', 12],
    ["that day's start in the project's time zone", '2026-01-09', undefined, 'America/Los_Angeles', 4],
    ['the day of its tag, for a build with --date', '2026-01-08', '2026-01-09T03:00:00Z', 'UTC', 36],
    ['its build, when its tag has no date', undefined, '2026-01-07T12:00:00Z', 'UTC', 48],
    ['nothing, when neither says', undefined, undefined, 'UTC', undefined],
  ])('counts from %s', (_, date, created, timezone, hours) => {
    vi.useFakeTimers({ now: Date.parse('2026-01-09T12:00:00Z') });
    const labels: Record<string, string> = created ? { 'org.opencontainers.image.created': created } : {};
    expect(measureAge(date, labels, timezone)).toBe(hours && hours * 3600);
  });
});

describe('the failure card', () => {
  const end = (text: string) => readEnd(Readable.from([Buffer.from(text)]), redactor(['hunter2-hunter2']));

  it('keeps the last lines, without colours, and masks a secret that the cut would split', async () => {
    const output = await end(
      `${'noise\n'.repeat(50_000)}\x1b[31m${'x'.repeat(290)}hunter2-hunter2${'y'.repeat(99)}\r\nlast\n`,
    );
    const lines = output!.split('\n');
    expect(lines).toHaveLength(30);
    expect(lines.slice(-2)).toEqual([expect.stringMatching(/^x{290}[^h]{10}…$/), 'last']);
    expect(await end('\n\n')).toBeUndefined();
  });

  it('gives the reason once, and the output and the commands as text', () => {
    const failed = suite(0, 1, {
      reasons: ['exit code 1'],
      failing: [{ cell: '', name: 'unit', message: 'exit code 1' }],
      output: '</pre><script>',
      commands: ['imgbuild triage jax'],
    });
    const page = renderDashboard(sitrep([flavor('jax', { suites: [failed] })]));
    expect(page.match(/exit code 1|and \d+ more/g)).toEqual(['exit code 1']);
    expect(page).not.toContain('<script>');
    expect(page).toContain('imgbuild triage jax');
  });
});
