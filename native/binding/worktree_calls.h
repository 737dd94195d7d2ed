// The calls that operate on a `WorktreeCache`.
#pragma once

#include <napi.h>

namespace taskdiff {

void exportWorktreeCalls(Napi::Env env, Napi::Object& exports);

}  // namespace taskdiff
