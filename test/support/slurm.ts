import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { spawn } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { run, testEnv } from './cli.js';

const START_TIMEOUT_MS = 60_000;
const CLIENTS = ['sbatch', 'squeue', 'scontrol', 'scancel', 'sinfo', 'srun', 'sacct'];
const NODES = ['n1', 'n2'];

export interface Sshd {
  destination: string;
  /** Puts on PATH an `ssh` that knows the destination, and none of Slurm's programs. */
  env: Record<string, string>;
  /** A shared folder that has this name only on the cluster, so it cannot be reached without ssh. */
  dir: string;
  stop(): Promise<void>;
}

export interface Slurm {
  /** Makes Slurm's programs and apptainer work. */
  env: Record<string, string>;
  /** The shared folder. */
  dir: string;
  /** The cluster's own files: its logs, and in commands.log every command line of Slurm, apptainer and ssh. */
  state: string;
  /** Ends n2 and its tasks at once, as a power cut does. Slurm would take minutes to notice. */
  loseNode(): Promise<void>;
  startSshd(): Promise<Sshd>;
  /** Ends every process of the cluster, and removes its files. */
  stop(): Promise<void>;
}

/**
 * Starts a real Slurm on loopback, with the partition `main`, the nodes n1 and n2 of 16 CPUs each, and no slurmdbd.
 * It needs root, and the programs that `scripts/rig/slurm.sh` provides.
 */
export async function startSlurm(): Promise<Slurm> {
  const { RIG_SLURM: root, RIG_APPTAINER: apptainer } = process.env;
  if (!root || !apptainer) throw new Error('Run the tests under scripts/rig/slurm.sh.');
  if (process.getuid?.() !== 0) throw new Error('The test cluster needs root, since each node has its own namespaces.');
  const cluster = new Cluster(root);
  const { state } = cluster;
  try {
    await cluster.configure(apptainer);
    const env = { PATH: `${state}/bin:${process.env.PATH}`, SLURM_CONF: `${state}/slurm.conf` };
    const munge = [`--socket=${state}/munge.sock`, `--key-file=${state}/munge.key`, `--seed-file=${state}/munge.seed`];
    cluster.start('auth', 'munged', ['--foreground', '--force', `--pid-file=${state}/munge.pid`, ...munge]);
    await cluster.until(() => existsSync(`${state}/munge.sock`));
    cluster.start('head', 'slurmctld', ['-D']);
    const startNode = (node: string) =>
      cluster.start(node, 'slurmd', ['-D', '-N', node, '-d', `${state}/bin/slurmstepd`]);
    startNode('n1');
    const loseNode = startNode('n2');
    await cluster.until(async () => (await run('sinfo', ['-h', '-o', '%D %T'], { env })) === '2 idle');
    return {
      env,
      dir: `${state}/shared`,
      state,
      loseNode,
      startSshd: () => startSshd(cluster),
      stop: () => cluster.stop(),
    };
  } catch (error) {
    await cluster.stop();
    throw error;
  }
}

async function startSshd(cluster: Cluster): Promise<Sshd> {
  const dir = mkdtempSync(`${cluster.state}/ssh-`);
  const [port] = await freePorts(1);
  for (const key of ['host', 'user']) await run('ssh-keygen', ['-q', '-t', 'ed25519', '-N', '', '-f', `${dir}/${key}`]);
  write(`${dir}/known_hosts`, [`[127.0.0.1]:${port} ${readFileSync(`${dir}/host.pub`, 'utf8')}`]);
  write(`${dir}/sshd_config`, [
    `ListenAddress 127.0.0.1:${port}`,
    `HostKey ${dir}/host`,
    `AuthorizedKeysFile ${dir}/user.pub`,
    'AuthenticationMethods publickey',
    'DisableForwarding yes',
    'PidFile none',
    // The keys lie below /tmp, which anyone may write to.
    'StrictModes no',
    // Nothing listens on port 9, so a job has no way off this machine either.
    'SetEnv HTTP_PROXY=http://127.0.0.1:9 HTTPS_PROXY=http://127.0.0.1:9 NO_PROXY=127.0.0.1,localhost',
  ]);
  write(`${dir}/ssh_config`, [
    'HostName 127.0.0.1',
    `Port ${port}`,
    `IdentityFile ${dir}/user`,
    'IdentitiesOnly yes',
    'IdentityAgent none',
    `UserKnownHostsFile ${dir}/known_hosts`,
    'StrictHostKeyChecking yes',
  ]);
  const ssh = await run('sh', ['-c', 'command -v ssh']);
  cluster.wrap(`${dir}/bin/ssh`, `exec ${ssh} -F ${dir}/ssh_config`);
  const env = { PATH: `${dir}/bin:${process.env.PATH}` };
  const stop = cluster.start('login', 'sshd', ['-D', '-e', '-f', `${dir}/sshd_config`]);
  await cluster.until(async () => (await run('ssh', ['login', 'uname -n'], { env })) === 'login');
  return { destination: 'login', env, dir: `${cluster.state}/remote`, stop };
}

/**
 * Makes a host out of new namespaces. Slurm binds to the address of the host's name, which here is loopback.
 * The shell is process 1, so when its input closes, however the tests end, the kernel ends all that the host ran.
 */
const HOST = `set -e
state=$1
echo "$2" >/proc/sys/kernel/hostname
shift 2
mount --bind "$state/hosts" /etc/hosts
mount --bind "$state/passwd" /etc/passwd
mount --bind "$state/bin" /usr/local/sbin
mount --bind "$state/remote-files" "$state/remote"
mount -t tmpfs -o mode=755 run /run
mkdir /run/sshd
"$@" </dev/null &
# Waiting for a child, as opposed to becoming it, also collects the processes that lose their parent.
cat
exit`;

class Cluster {
  // Not in TMPDIR, because a socket's path may only be about 100 bytes long.
  readonly state = mkdtempSync('/tmp/imgbuild-slurm.');
  readonly #root: string;
  readonly #stops: (() => Promise<void>)[] = [];
  #log = '';

  constructor(root: string) {
    this.#root = root;
  }

  async configure(apptainer: string): Promise<void> {
    const { state } = this;
    for (const name of ['shared', 'remote', 'remote-files', 'home', 'saved', 'spool']) mkdirSync(`${state}/${name}`);
    const triplet = readdirSync(`${this.#root}/usr/lib`).find((name) => name.endsWith('-linux-gnu'));
    const libraries = `${this.#root}/usr/lib/${triplet}`;
    const settings = `SLURM_CONF=${state}/slurm.conf LD_LIBRARY_PATH='${libraries}:${libraries}/slurm-wlm'`;
    for (const name of [...CLIENTS, 'slurmctld', 'slurmd', 'slurmstepd', 'munged', 'sshd']) {
      const places = [`bin/${name}`, `sbin/${name}-wlm`, `sbin/${name}`].map((path) => join(this.#root, 'usr', path));
      this.wrap(`${state}/bin/${name}`, `${settings} exec '${places.find(existsSync)}'`);
    }
    const cache = `APPTAINER_CACHEDIR=\${APPTAINER_CACHEDIR:-${state}/home/cache} PATH="$PATH:${apptainer}/bin"`;
    this.wrap(`${state}/bin/apptainer`, `${cache} exec '${apptainer}/bin/apptainer'`);
    write(`${state}/hosts`, [`127.0.0.1 localhost auth head login ${NODES.join(' ')}`]);
    write(`${state}/passwd`, [`root:*:0:0::${state}/home:/bin/bash`, 'sshd:*:65534:65534::/run/sshd:/bin/false']);
    writeFileSync(`${state}/munge.key`, randomBytes(128), { mode: 0o600 });
    const [port, ...nodePorts] = await freePorts(1 + NODES.length);
    write(`${state}/slurm.conf`, [
      'ClusterName=rig',
      'SlurmctldHost=head(127.0.0.1)',
      `SlurmctldPort=${port}`,
      'CommunicationParameters=NoInAddrAny,NoCtldInAddrAny',
      'SlurmUser=root',
      'AuthType=auth/munge',
      'CredType=cred/munge',
      `AuthInfo=socket=${state}/munge.sock`,
      `PluginDir=${libraries}/slurm-wlm`,
      `StateSaveLocation=${state}/saved`,
      `SlurmdSpoolDir=${state}/spool/%n`,
      `SlurmctldPidFile=${state}/head.pid`,
      `SlurmdPidFile=${state}/%n.pid`,
      `SlurmctldLogFile=${state}/head.log`,
      `SlurmdLogFile=${state}/%n.log`,
      'ProctrackType=proctrack/linuxproc',
      'TaskPlugin=task/none',
      'MpiDefault=none',
      'MailProg=/bin/true',
      'SelectType=select/cons_tres',
      'SelectTypeParameters=CR_CPU',
      'SlurmdParameters=config_overrides',
      'SchedulerParameters=batch_sched_delay=0,sched_min_interval=0,sched_interval=1',
      'ReturnToService=0',
      'KillWait=2',
      'JobCompType=jobcomp/filetxt',
      `JobCompLoc=${state}/completed.txt`,
      ...NODES.map((node, i) => `NodeName=${node} NodeAddr=127.0.0.1 Port=${nodePorts[i]} CPUs=16`),
      `PartitionName=main Nodes=${NODES.join(',')} Default=YES State=UP`,
    ]);
  }

  /** Writes a program that notes its command line in commands.log, and hands its arguments to the command. */
  wrap(file: string, command: string): void {
    const note = `printf '%s\\n' "\${0##*/} $*" >>${this.state}/commands.log`;
    write(file, ['#!/bin/sh', note, `${command} "$@"`], 0o755);
  }

  /** Runs the program on a host of its own, and gives the function that ends that host. */
  start(host: string, program: string, args: string[]): () => Promise<void> {
    const namespaces = ['--uts', '--pid', '--fork', '--kill-child', '--mount-proc'];
    const command = ['sh', '-c', HOST, 'sh', this.state, host, `${this.state}/bin/${program}`, ...args];
    const child = spawn('unshare', [...namespaces, ...command], { env: testEnv(), stdio: ['pipe', 'ignore', 'pipe'] });
    child.stderr.on('data', (text) => (this.#log = `${this.#log}${host}: ${text}`.slice(-4000)));
    const closed = once(child, 'close');
    const stop = async () => {
      child.stdin.destroy();
      await closed;
    };
    this.#stops.push(stop);
    return stop;
  }

  async until(isReady: () => boolean | Promise<boolean>): Promise<void> {
    let cause: unknown;
    for (const end = Date.now() + START_TIMEOUT_MS; Date.now() < end; await sleep(100)) {
      try {
        if (await isReady()) return;
      } catch (error) {
        cause = error;
      }
    }
    throw new Error(`The cluster did not start:\n${this.#log}`, { cause });
  }

  async stop(): Promise<void> {
    await Promise.all(this.#stops.map((stop) => stop()));
    rmSync(this.state, { recursive: true, force: true });
  }
}

function write(file: string, lines: string[], mode = 0o644): void {
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, `${lines.join('\n')}\n`, { mode });
}

/** Neither Slurm nor sshd can be told to choose a port. */
async function freePorts(count: number): Promise<number[]> {
  const servers = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => (server.address() as AddressInfo).port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}
