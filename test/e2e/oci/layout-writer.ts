// A process of its own for layout.test.ts: writes <count> tagged images, and prints each tag once it is set.
import { runContext } from '../../../src/base/events.js';
import { Stores } from '../../../src/oci/stores.js';
import { noise, pushImage } from '../../support/images.js';

const [path = '', prefix, count] = process.argv.slice(2);
const store = new Stores(runContext()).open({ kind: 'layout', path });
for (let index = 0; index < Number(count); index++) {
  const tag = `${prefix}-${index}`;
  await pushImage(store, { tag, layers: [noise(100_000, index), tag] });
  console.log(tag);
}
