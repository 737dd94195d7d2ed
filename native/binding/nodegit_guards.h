// The checks that keep nodegit from hanging or aborting the process.
#pragma once

#include <napi.h>

namespace taskdiff {

void exportNodegitGuards(Napi::Env env, Napi::Object& exports);

}  // namespace taskdiff
