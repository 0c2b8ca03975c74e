import { hashContent } from '../../../src/base/names/digest.js';
import { judgeGate } from '../../../src/report/gate.js';
import { pickWorst } from '../../../src/report/sitrep.js';
import type { BuildReport, FlavorReport, ReleaseReport, Sitrep, SuiteReport } from '../../../src/report/sitrep.js';

const DATE = '2026-01-30';
const ARCHS = ['amd64', 'arm64'];

export function build(fields: Partial<BuildReport> = {}): BuildReport {
  return { arch: 'amd64', stage: 'final', status: 'passed', ...fields };
}

export function suite(passed: number, failed: number, fields: Partial<SuiteReport> = {}): SuiteReport {
  return {
    suite: 'unit',
    arch: 'amd64',
    status: failed > 0 ? 'failed' : 'passed',
    required: true,
    flaky: false,
    reasons: [],
    failing: [],
    counts: { passed, failed, skipped: 0, total: passed + failed },
    ...fields,
  };
}

export function flavor(name: string, fields: Partial<FlavorReport> = {}): FlavorReport {
  const { builds = [build()], suites = [] } = fields;
  const status = pickWorst([...builds, ...suites.filter(({ required }) => required)].map((each) => each.status));
  return { name, experimental: false, status, builds, suites, tags: [], nights: [], ...fields };
}

export function sitrep(flavors: FlavorReport[], fields: Partial<Sitrep> = {}): Sitrep {
  const { ok, problems, otherProblems } = judgeGate(flavors, fields.jobs ?? []);
  const about = { version: 1, date: DATE, source: 'records', mock: false, warnings: [], jobs: [] } as const;
  return { ...about, ok, problems, otherProblems, flavors, ...fields };
}

/** A month of a family like JAX's, with a bad last night. docs/dashboard.png shows it. */
export function badNight(): Sitrep {
  const failing = [
    { cell: 'X64=1', name: 'attention_test.py::test_flash', message: 'AssertionError: 3 of 4096 elements differ' },
  ];
  const output = [
    'attention_test.py::test_dot_product PASSED',
    'attention_test.py::test_flash FAILED',
    '1 failed, 411 passed in 1130.02s',
  ].join('\n');
  const commands = [
    `imgbuild diff ghcr.io/acme/jax:maxtext-2026-01-29 ghcr.io/acme/jax:maxtext-${DATE} --arch amd64`,
    `imgbuild triage maxtext --suite unit --bad ghcr.io/acme/jax:maxtext-${DATE} --arch amd64`,
  ];
  const unit = suite(411, 1, { seconds: 1130, failing, reasons: ['X64=1: 1 test failed'], output, commands });
  const multinode = suite(12, 0, { suite: 'multinode', seconds: 2710 });
  const blocked = { status: 'blocked', reason: 'upstream-pax mealkit arm64 failed', stage: 'mealkit' } as const;
  return sitrep([
    member('base', undefined, 3.9, []),
    member('jax', 'base', 6.2, [suite(2841, 0, { seconds: 2260 }), suite(2790, 0, { arch: 'arm64', seconds: 2890 })]),
    member('maxtext', 'jax', 8.4, [unit, multinode]),
    member('upstream-t5x', 'jax', 8.1, [multinode]),
    member('t5x', 'upstream-t5x', 8.3, [suite(96, 0, { seconds: 410, flaky: true })]),
    member('upstream-pax', 'jax', 9.1, [], { ...blocked, status: 'failed', reason: 'build-lingvo exited with 1' }),
    member('pax', 'upstream-pax', 9.4, [], blocked),
  ]);
}

function member(name: string, parent: string | undefined, gb: number, suites: SuiteReport[], arm?: object) {
  const nights = Array.from({ length: 30 }, (_, day) => night(name, gb, suites, day));
  const [latest, verified] = [nights.at(-1)!, nights.at(suites.some(({ counts }) => counts.failed) ? -2 : -1)!];
  const builds = latest.images.map(({ arch, size, buildSeconds: seconds }) =>
    build(arch === 'arm64' && arm ? { arch, ...arm } : { arch, size, seconds, origin: 'built' }),
  );
  const tag = (text: string, kind: 'fixed' | 'moving' | 'verified', { digest, tag: release }: ReleaseReport) =>
    ({ stage: 'final', repository: 'ghcr.io/acme/jax', tag: text, kind, digest, release, archs: ARCHS }) as const;
  const tags = [tag(latest.tag, 'fixed', latest), tag(name, 'moving', latest)];
  if (suites.length > 0) tags.push(tag(`${name}-latest-verified`, 'verified', verified));
  const shown = ({ tag, digest }: ReleaseReport) => ({ tag, digest, ageSeconds: (tag === latest.tag ? 7 : 31) * 3600 });
  const hold =
    suites.length === 0
      ? { code: 'no-suites', message: `${name} has no suites`, hint: '' }
      : verified !== latest && {
          code: 'suite-failed',
          message: 'unit on amd64 [X64=1] failed (1 test failed)',
          hint: '',
        };
  const releases = {
    ...{ flavor: name, ok: true, latest: shown(latest), verified: suites.length > 0 ? shown(verified) : null },
    ...{ channels: [], held: hold ? [hold] : [], ready: false },
    ...{ warnings: [], stale: [], problems: [], unknown: [], unread: [] },
  };
  return flavor(name, { parent, builds, suites, nights, tags, releases });
}

function night(name: string, gb: number, suites: SuiteReport[], day: number): ReleaseReport {
  const date = `2026-01-${String(day + 1).padStart(2, '0')}`;
  const noise = (key: string, share: number) =>
    1 + share * (parseInt(hashContent(name + date + key).slice(-2), 16) / 255 - 0.5);
  const stepTime = (name: string, base: number) => ({
    cell: '',
    case: name,
    name: 'step_time_avg',
    value: base * noise(name, 0.04) * (day > 17 ? 0.85 : 1),
  });
  const images = ARCHS.map((arch, slower) => ({
    arch,
    size: gb * 1e9 * (1 - slower * 0.06) * (0.94 + day / 1500 + (day > 11 ? 0.04 : 0)),
    buildSeconds: gb * 130 * (1 + slower * 0.5) * noise(arch, 0.15),
    suites: suites
      .filter((each) => each.arch === arch)
      .map(({ suite, seconds = 0, status }) => ({
        suite,
        status: status === 'failed' && [8, 29].includes(day) ? ('failed' as const) : ('passed' as const),
        seconds: seconds * noise(suite, day === 29 ? 0 : 0.12),
        metrics: suite === 'multinode' ? [stepTime('1G1N', 0.42), stepTime('8G2N', 0.61)] : [],
      })),
  }));
  return { tag: `${name}-${date}`, date, digest: hashContent(name + date), images };
}

/** 101 flavors from four files. One build fails, which blocks a child. */
export function manyVariants(): Sitrep {
  const pythons = ['3.10', '3.11', '3.12', '3.13', '3.14'];
  const values = pythons.flatMap((python) =>
    ['trixie', 'slim-trixie', 'bookworm', 'slim-bookworm', 'alpine'].map((os) => `${python}-${os}`),
  );
  const variant = (group: string, suffix: string, parent?: string, arm?: object) => ({
    ...member(`${group}-${suffix}`, parent, 1, [], arm),
    group,
  });
  return sitrep([
    member('tools', undefined, 0.1, []),
    ...values.flatMap((value) => {
      const fault = (status: string) =>
        value === '3.14-alpine' ? { status, reason: 'make exited with 2' } : undefined;
      return [
        variant('python', value, undefined, fault('failed')),
        variant('notebook', value, `python-${value}`, fault('blocked')),
        ...['debug', 'release'].map((mode) => ({
          ...variant('app', `${value}-${mode}`, `python-${value}`, fault('blocked')),
          siblings: ['tools', `notebook-${value}`],
        })),
      ];
    }),
  ]);
}
