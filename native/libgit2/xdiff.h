// Wraps xdiff's own header for C++, which cannot compile the `strnlen` that libgit2 defines for macOS.
#pragma once

#define INCLUDE_strlen_h__
#define p_strnlen strnlen

#include_next <xdiff.h>
