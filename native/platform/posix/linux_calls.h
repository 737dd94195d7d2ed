// Selects between Linux-only system calls and the portable ones that macOS compiles. TASKDIFF_PORTABLE selects the
// portable ones on Linux too, so that they can be tested there. Only native/platform may test the macro, since nothing
// else is recompiled for that build.
#pragma once

#if defined(__linux__) && !defined(TASKDIFF_PORTABLE)
#define TASKDIFF_LINUX_CALLS
#endif
