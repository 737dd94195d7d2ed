// Included before each xdiff source, to make libgit2's copy give current git's hunks.
#pragma once

#include <ctype.h>

// To git, form feed and vertical tab are not white space, which the indent heuristic can tell.
#undef isspace
#define isspace(c) ((c) == ' ' || (c) == '\t' || (c) == '\n' || (c) == '\r')

// Sliding a histogram diff's group of changed lines can align equal lines, so the two groups are diffed again.
// scripts/vendor.js inserts the call into xdiff.
struct s_xdfile;
int compare_runs_again(struct s_xdfile* one, long start, long end, struct s_xdfile* other, long other_start,
                       long other_end);
