// The two zlib functions that libgit2's copy omits.
#include <limits.h>
#include <zlib.h>

uLong compressBound(uLong size) { return deflateBound(Z_NULL, size); }

int compress2(Bytef* out, uLongf* out_size, const Bytef* in, uLong in_size, int level) {
  if (in_size > UINT_MAX || *out_size > UINT_MAX) return Z_BUF_ERROR;
  z_stream stream = {.next_in = (Bytef*)in, .avail_in = in_size, .next_out = out, .avail_out = *out_size};
  int status = deflateInit(&stream, level);
  if (status != Z_OK) return status;
  status = deflate(&stream, Z_FINISH);
  *out_size = stream.total_out;
  deflateEnd(&stream);
  return status == Z_STREAM_END ? Z_OK : Z_BUF_ERROR;
}
