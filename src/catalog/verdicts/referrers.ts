import { hashContent } from '../../base/names/digest.js';
import type { Target } from '../../config/project/project.js';
import { artifactTypeOf } from '../../oci/artifact.js';
import type { Attachment } from '../../oci/attachments.js';
import { encodeManifest, MediaType, type Descriptor } from '../../oci/manifest.js';
import type { StoredVerdict } from './store.js';
import { VERDICT_TYPE } from './artifact-type.js';
import type { Verdict } from './verdict.js';

type Wishes = Pick<Target, 'testLogs' | 'testerName'>;

function takesWholeVerdicts({ testLogs = true, testerName = true }: Wishes): boolean {
  return testLogs && testerName;
}

/** A copy that refers to the released image, for other tools to find. It has only what the target wants. */
export function asReferrer(
  { store, manifest, verdict }: StoredVerdict,
  { mediaType, digest, size }: Descriptor,
  target: Wishes,
): Attachment {
  const body = { ...manifest.body, mediaType: MediaType.ociManifest, subject: { mediaType, digest, size } };
  const attachment = { store, subject: digest, original: manifest.descriptor };
  const [first, ...files] = body.layers ?? [];
  if (!first || takesWholeVerdicts(target)) return { ...attachment, manifest: encodeManifest(body) };
  const firstLayer = Buffer.from(`${JSON.stringify(trimVerdict(verdict, target), null, 2)}\n`);
  const layers = [
    { ...first, digest: hashContent(firstLayer), size: firstLayer.length },
    ...(target.testLogs === false ? [] : files),
  ];
  return { ...attachment, firstLayer, manifest: encodeManifest({ ...body, layers }) };
}

/** A promotion copies attachments from the main repository, whose verdicts may have more than a mirror wants. */
export function withoutUnwantedVerdicts(attachments: readonly Attachment[], target: Wishes): readonly Attachment[] {
  return takesWholeVerdicts(target) ? attachments : separateVerdicts(attachments).others;
}

/** What is attached to a verdict counts as one. It comes after that verdict in the list. */
export function separateVerdicts(attachments: readonly Attachment[]): Record<'verdicts' | 'others', Attachment[]> {
  const digests = new Set<string>();
  for (const { subject, manifest } of attachments)
    if (artifactTypeOf(manifest) === VERDICT_TYPE || digests.has(subject)) digests.add(manifest.descriptor.digest);
  const isVerdict = ({ manifest }: Attachment): boolean => digests.has(manifest.descriptor.digest);
  return { verdicts: attachments.filter(isVerdict), others: attachments.filter((each) => !isVerdict(each)) };
}

function trimVerdict(verdict: Verdict, { testLogs = true, testerName = true }: Wishes): Verdict {
  return {
    ...verdict,
    // A case's message quotes the test's output.
    cases: testLogs ? verdict.cases : verdict.cases.map((each) => ({ ...each, message: undefined })),
    by: testerName ? verdict.by : '',
    runUrl: testerName ? verdict.runUrl : undefined,
  };
}
