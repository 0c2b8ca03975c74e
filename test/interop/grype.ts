import { run } from '../support/cli.js';
import type { Folder } from '../support/project.js';

const SQLITE = `new (require('node:sqlite').DatabaseSync)(process.argv[1]).exec(process.argv[2])`;

/** Scans an SBOM against a database that knows one invented vulnerability, in numpy before 2.1. */
export async function grype(folder: Folder, sbom: string): Promise<string[]> {
  const offline = { GRYPE_DB_AUTO_UPDATE: 'false', GRYPE_CHECK_FOR_APP_UPDATE: 'false' };
  const options = { cwd: folder.path, env: { ...offline, GRYPE_DB_CACHE_DIR: folder.file('grype') } };
  const importWith = async (statements: string) => {
    await run('node22', ['-e', SQLITE, 'vulnerability.db', statements], options);
    await run('grype', ['db', 'import', 'vulnerability.db'], options);
    await run('cp', ['grype/6/vulnerability.db', '.'], options);
  };
  // The first import makes the other tables.
  await importWith(`
    create table db_metadata (build_timestamp datetime not null, model integer not null, revision integer not null, addition integer not null);
    insert into db_metadata values (datetime('now'), 6, 1, 0);`);
  await importWith(`
    insert into providers (id) values ('test');
    insert into blobs values (1, '{"id":"CVE-2099-0001"}'), (2, '{"ranges":[{"version":{"type":"python","constraint":"<2.1"}}]}');
    insert into packages values (1, 'python', 'numpy');
    insert into vulnerability_handles (id, name, status, provider_id, blob_id) values (1, 'CVE-2099-0001', 'active', 'test', 1);
    insert into affected_package_handles (vulnerability_id, package_id, blob_id) values (1, 1, 2);`);
  const { matches } = JSON.parse(await run('grype', [`sbom:${sbom}`, '--output=json'], options));
  return matches.map(({ artifact, vulnerability }: any) => `${artifact.name} ${artifact.version} ${vulnerability.id}`);
}
