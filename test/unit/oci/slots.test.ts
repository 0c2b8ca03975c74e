import { expect, it } from 'vitest';
import { Slots } from '../../../src/oci/slots.js';

it('serves the highest priority first, and equals in order of arrival', async () => {
  const slots = new Slots(1);
  const release = await slots.take();
  const order: string[] = [];
  const priorities = { a: 1, b: 5, c: 0, d: 5, e: 9, f: 0 };
  const all = Object.entries(priorities).map(([name, priority]) => slots.run(async () => order.push(name), priority));
  release();
  await Promise.all(all);
  expect(order.join('')).toBe('ebdacf');
});
