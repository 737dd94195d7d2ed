// Finds the worktree in which a landing's merge takes place.
import type { Call } from '../../util/call.js';
import type { ResolvedBase } from '../project/base-tip.js';
import { openWorkingTreeAt } from '../../backends/select.js';
import type { Repository } from '../../repository/repository.js';
import { type BranchUser, listBranchUsers } from '../project/context.js';

/** The root of the checkout that `findBaseCheckout` last found for each working tree. */
const lastCheckoutRoots = new WeakMap<Repository, string>();

/** The worktrees that use the local base, and the first of them if it can be opened. `mainRoot` is the main checkout's path. */
export async function findBaseCheckout(
  call: Call,
  repository: Repository,
  { local }: ResolvedBase,
  mainRoot?: string,
): Promise<{ users: BranchUser[]; checkout?: Repository }> {
  const { commonDir } = repository;
  const users = (local ? await listBranchUsers({ ...repository, call }, local.ref) : []).map((user) =>
    user.gitDir === commonDir && mainRoot !== undefined ? { ...user, path: mainRoot } : user,
  );
  const checkout = users[0] && !users[0].operation ? await openWorkingTreeAt(call, users[0].path) : undefined;
  if (checkout?.commonDir !== commonDir) return { users };
  lastCheckoutRoots.set(repository, checkout.root);
  return { users, checkout };
}

/** The last result of `findBaseCheckout`, if it is still on the base. Unlike that search, this reads no other worktree. */
export async function reopenBaseCheckout(
  call: Call,
  repository: Repository,
  { local }: ResolvedBase,
): Promise<Repository | undefined> {
  const root = lastCheckoutRoots.get(repository);
  const checkout = local && root !== undefined ? await openWorkingTreeAt(call, root) : undefined;
  const isOnBase =
    checkout?.commonDir === repository.commonDir && (await checkout.refs.readHead(call)).ref === local?.ref;
  return isOnBase ? checkout : undefined;
}

/** The base's attributes apply: its checkout's if that is at the tip, as for `git merge` there, and else the tip's own. */
export const selectAttributeSource = ({ local, tip }: ResolvedBase, checkout?: Repository): string | undefined =>
  checkout && local?.commit === tip ? undefined : tip;
