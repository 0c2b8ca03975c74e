import { groupBy, unique } from '../../base/collections.js';
import { shortDigest } from '../../base/names/digest.js';
import type { FlavorReport, Status, TagReport } from '../sitrep.js';
import { buildFacts, buildLabel, suiteFacts, suiteLabel } from '../wording.js';
import { markup, type Markup } from './html.js';
import { icon } from './icons.js';

/** A row a flavor, a column an architecture, and in each cell the build and then the suites. */
export function statusTable(flavors: readonly FlavorReport[]): Markup {
  const archs = unique(flavors.flatMap(({ builds }) => builds.map(({ arch }) => arch)));
  const rows = flavors.map(
    (flavor) => markup`<tr id="flavor-${flavor.name}">
      <th scope="row">${flavor.name}${flavor.experimental && markup` <span class="pill">experimental</span>`}${flavor.parentFailures && markup` <span class="pill">parent failed</span>`}</th>
      ${archs.map((arch) => statusCell(flavor, arch))}
    </tr>`,
  );
  return markup`<table class="status">
    <thead><tr><th>Flavor</th>${archs.map((arch) => markup`<th>${arch}</th>`)}</tr></thead><tbody>${rows}</tbody>
  </table>`;
}

function statusCell({ builds, suites }: FlavorReport, arch: string): Markup {
  const build = builds.find((each) => each.arch === arch);
  if (!build) return markup`<td></td>`;
  const line = (status: Status, name: Markup, label: string, facts: readonly string[]): Markup =>
    markup`<li class="${status}">${icon(status)}<span>${name}</span><b>${label}</b><small>${facts.join(' · ')}</small></li>`;
  const tested = suites
    .filter((suite) => suite.arch === arch)
    .map((each) => {
      const name = markup`${each.suite}${!each.required && markup` <span class="pill">optional</span>`}`;
      return line(each.status, name, suiteLabel(each), suiteFacts(each));
    });
  return markup`<td data-label="${arch}"><ul>${line(build.status, markup`image`, buildLabel(build), buildFacts(build))}${tested}</ul></td>`;
}

/** A row a digest, so that tags which agree stand together. */
export function tagTable(flavors: readonly FlavorReport[], stage: TagReport['stage']): Markup | undefined {
  const bodies = flavors.flatMap(({ name, tags }) => {
    const written = tags.filter((tag) => tag.stage === stage && tag.digest);
    const rows = [...groupBy(written, ({ digest }) => digest).values()].map((same, index, { length }) => {
      const [{ digest, release, archs, repository }] = same;
      const names = same.map(({ tag, kind }) => markup`<code class="tag ${kind}" title="${kind}">${tag}</code> `);
      return markup`<tr>${index === 0 && markup`<th scope="rowgroup" rowspan="${length}">${name}</th>`}
        <td>${names}</td>
        <td data-label="Release">${release ? markup`<code>${release}</code>` : markup`<small>none in the trends</small>`}</td>
        <td data-label="Digest"><code title="${repository}@${digest}">${digest && shortDigest(digest)}</code> <small>${archs.join(', ')}</small></td>
      </tr>`;
    });
    return rows.length > 0 ? [markup`<tbody>${rows}</tbody>`] : [];
  });
  if (bodies.length === 0) return undefined;
  const repositories = unique(
    flavors.flatMap(({ tags }) => tags.flatMap((tag) => (tag.stage === stage ? tag.repository : []))),
  );
  return markup`<table class="tags"><caption>${repositories.join(', ')}</caption>
    <thead><tr><th>Flavor</th><th>Tags</th><th>Release</th><th>Digest</th></tr></thead>${bodies}
  </table>`;
}
