#pragma once

#include <napi.h>

namespace taskdiff {

// Exports the jobs that need only a repository's object database.
void exportObjectCalls(Napi::Env env, Napi::Object& exports);

}  // namespace taskdiff
