import { Folder, type Files } from '../../test/support/project.js';

interface Stoppable {
  stop(): Promise<void>;
}

const held: Stoppable[] = [];

/** Has a server stopped when the job ends, however it ends. It may be stopped earlier. */
export function hold<T extends Stoppable>(server: T): T {
  const stop = server.stop.bind(server);
  let stopping: Promise<void> | undefined;
  server.stop = () => (stopping ??= stop());
  held.push(server);
  return server;
}

export function heldFolder(files?: Files): Folder {
  const folder = new Folder(files);
  hold({ stop: async () => folder.remove() });
  return folder;
}

export async function releaseAll(): Promise<void> {
  for (const server of held.toReversed()) await server.stop();
  held.length = 0;
}
