/* libgpuwhy's C interface. It needs no CUDA header and works beside the runtime or driver API. */
#ifndef GPUWHY_GPUWHY_H
#define GPUWHY_GPUWHY_H

#include <stddef.h> /* NOLINT(modernize-deprecated-headers): this header is C too */

#ifdef __cplusplus
extern "C" {
#endif

struct CUstream_st; /* what cudaStream_t and CUstream point to */

/* Copies as cudaMemcpyAsync with cudaMemcpyDefault does, but moves pageable memory at nearly the
 * pinned rate. On return a pageable source may be reused and a pageable destination is complete.
 *
 * A null stream is the legacy default stream; pass cudaStreamPerThread for the other one.
 * Returns 0 or the driver's CUresult, and 3 (CUDA_ERROR_NOT_INITIALIZED) without a driver. */
int gpuwhy_copy(void* destination, const void* source, size_t bytes, struct CUstream_st* stream);

/* Words for a status that this library returned. Never null; valid for the life of the process. */
const char* gpuwhy_status_text(int status);

#ifdef __cplusplus
}
#endif

#endif
