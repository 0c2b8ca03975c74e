import { DescribeRepositoriesCommand, ECRClient } from '@aws-sdk/client-ecr';
import { expect, it, onTestFinished } from 'vitest';
import { outcomes, useProjectFixtures } from '../support/project-fixture.js';
import { start } from '../support/cli.js';

// The password that moto issues for its default account.
const newFixture = useProjectFixtures({ htpasswd: { user: 'AWS', password: '123456789012-auth-token' } });

function startMoto(): Promise<string> {
  const { child, finished } = start('moto_server', ['--host', '127.0.0.1', '--port', '0']);
  onTestFinished(async () => void (child.kill('SIGKILL') && (await finished)));
  return new Promise((resolve, reject) => {
    let log = '';
    child.stderr!.on('data', (text) => {
      const url = /Running on (http:\/\/127\.0\.0\.1:\d+)\s/.exec((log += text))?.[1];
      if (url) resolve(url);
    });
    finished.then(() => reject(new Error(`moto did not start:\n${log}`)), reject);
  });
}

it("logs in and creates repositories through moto's ECR", async () => {
  const [fixture, endpoint] = await Promise.all([newFixture(), startMoto()]);
  const region = 'eu-west-1';
  const env = {
    IMGBUILD_ECR_HOSTS: fixture.proxy.host,
    AWS_ENDPOINT_URL_ECR: endpoint,
    AWS_REGION: region,
    AWS_ACCESS_KEY_ID: 'testing',
    AWS_SECRET_ACCESS_KEY: 'testing',
  };
  await fixture.build('jax');
  expect(outcomes(await fixture.folder.json('publish --create-repositories', 0, env))).toEqual({ jax: 'published' });
  expect(outcomes(await fixture.publish({ createRepositories: true, env }))).toEqual({ jax: 'unchanged' });
  expect(await fixture.wholeTags()).toHaveProperty('latest');

  const credentials = { accessKeyId: 'testing', secretAccessKey: 'testing' };
  const ecr = new ECRClient({ endpoint, region, credentials, defaultsMode: 'standard' });
  onTestFinished(() => ecr.destroy());
  const { repositories } = await ecr.send(new DescribeRepositoriesCommand({}));
  expect(repositories).toMatchObject([{ repositoryName: `${fixture.path}/final` }]);
});
