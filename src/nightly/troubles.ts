import type { RunResult } from './options.js';

export interface Trouble {
  readonly kind: 'failed' | 'refused';
  readonly line: string;
}

/** What the steps' results hold against the run. Experimental flavors and optional suites hold nothing against it. */
export function troublesIn({ bump, build, verify, publish, promote, land }: Partial<RunResult>): Trouble[] {
  const failed = (line: string): Trouble => ({ kind: 'failed', line });
  const built = [...(build?.images ?? []), ...(build?.artifacts ?? [])].filter(
    ({ status, experimental }) => status === 'failed' && !experimental,
  );
  const tested =
    verify?.ok === false
      ? verify.results.filter(({ status, required }) => required && (status === 'failed' || status === 'error'))
      : [];
  const released = [...(publish?.images.filter(({ experimental }) => !experimental) ?? []), ...(promote ?? [])];
  return [
    ...(bump ?? [])
      .filter(({ status }) => status === 'failed')
      .map(({ name, reason = '' }) => failed(`${name} could not be bumped: ${reason}`)),
    ...built.map((each) =>
      failed(`${each.flavor} ${'stage' in each ? each.stage : each.artifact} ${each.arch} failed: ${each.reason}`),
    ),
    ...tested.map(({ flavor, suite, arch, cell, reason = '' }) =>
      failed(`${flavor} ${suite} ${arch} failed${cell && ` [${cell}]`}: ${reason}`),
    ),
    ...released.flatMap((each) => {
      const { flavor = '', status, reason = '' } = each;
      const what = 'repository' in each ? `${each.stage ?? ''} was not published` : 'was not promoted';
      return status === 'failed' || status === 'refused'
        ? [{ kind: status, line: `${flavor} ${what}: ${reason}` }]
        : [];
    }),
    ...(land?.status === 'proposed' || land?.status === 'refused'
      ? [
          {
            kind: land.status === 'refused' ? land.status : ('failed' as const),
            line: `the pins did not land${land.pullRequest ? `, and wait in ${land.pullRequest.url}` : `: ${land.reasons.join('; ')}`}`,
          },
        ]
      : []),
  ];
}
