// The checkout backend on the addon.
import type { Call } from '../../util/call.js';
import type { CheckoutBackend } from '../../repository/checkout-backend.js';
import type { CheckoutChangesJob } from '../../repository/work-tree.js';
import type { WorktreeCache } from './worktree-cache.js';

export const createNativeCheckoutBackend = (
  call: Call,
  cache: WorktreeCache,
  { from, to, paths = [] }: CheckoutChangesJob,
): CheckoutBackend => ({
  async listChanges() {
    const request = { ranges: [{ from, to }], paths };
    const { listings } = await cache.runWithoutScan(call, (addon, handle) => addon.listCommitted(handle, request));
    return Buffer.concat(listings);
  },
  async prepareCheckout(request) {
    const { ids } = await cache.runWithoutScan(call, (addon, handle) => addon.prepareCheckout(handle, request));
    const contents = ids.map((field) => {
      const [exactIds = '', cleanedId] = field.split('\t');
      return { ids: exactIds.split(' '), cleanedId };
    });
    return { contents, temporaryNames: request.toWrite.map((_, i) => String(i)) };
  },
});
