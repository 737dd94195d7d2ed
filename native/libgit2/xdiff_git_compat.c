#include "xinclude.h"

int compare_runs_again(xdfile_t* one, long start, long end, xdfile_t* other, long other_start, long other_end) {
  xdfenv_t files = {*one, *other};
  const xpparam_t myers = {0};
  if (other_start == other_end) return 0;
  return xdl_fall_back_diff(&files, &myers, start + 1, end - start, other_start + 1, other_end - other_start);
}
