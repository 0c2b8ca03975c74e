/** `Map.groupBy`, which Node.js 20 lacks. */
export function groupBy<T, Key>(items: Iterable<T>, keyOf: (item: T) => Key): Map<Key, [T, ...T[]]> {
  const groups = new Map<Key, [T, ...T[]]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

export function unique<T>(items: Iterable<T>): T[] {
  return [...new Set(items)];
}

export function mapValues<T, U>(
  record: Readonly<Record<string, T>>,
  map: (value: T, key: string) => U,
): Record<string, U> {
  return Object.fromEntries(Object.entries(record).map(([key, value]) => [key, map(value, key)]));
}

/** Like `Promise.all`, but nothing is still under way when the first failure is reported. */
export async function allFinished<T>(operations: readonly Promise<T>[]): Promise<T[]> {
  return (await Promise.allSettled(operations)).map((result) => {
    if (result.status === 'rejected') throw result.reason;
    return result.value;
  });
}
