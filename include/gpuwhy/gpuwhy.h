/* libgpuwhy's C interface. It needs no CUDA header and works beside the runtime or driver API.
 *
 * Functions return 0, the driver's CUresult, or one of the statuses below; without a driver, 3
 * (CUDA_ERROR_NOT_INITIALIZED). They never print or end the process, and any thread may call them.
 */
#ifndef GPUWHY_GPUWHY_H
#define GPUWHY_GPUWHY_H

/* NOLINTBEGIN(modernize-*): this is C */
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

struct CUstream_st; /* what cudaStream_t and CUstream point to */

#define GPUWHY_ERROR_CALLBACK 10001 /* the caller's function returned something other than 0 */
#define GPUWHY_ERROR_SYSTEM 10002   /* the operating system refused */

/* Words for a status that this library returned. Never null; valid for the life of the process. */
const char* gpuwhy_status_text(int status);

/* Copies as cudaMemcpyAsync with cudaMemcpyDefault does, but moves pageable memory at nearly the
 * pinned rate. On return a pageable source may be reused and a pageable destination is complete.
 *
 * A null stream is the legacy default stream; pass cudaStreamPerThread for the other one. */
int gpuwhy_copy(void* destination, const void* source, size_t bytes, struct CUstream_st* stream);

typedef int (*gpuwhy_launch_function)(unsigned blocks, void* user);
typedef int (*gpuwhy_reset_function)(void* user);

/* Finds the fastest number of blocks for a grid-stride kernel on the current context's GPU.
 *
 * THE KERNEL RUNS REPEATEDLY, up to 40 times, unless the answer is remembered; then it does not run
 * at all. `launch` must queue it on `stream`. If it changes its input, `reset` must queue whatever
 * restores that; it is called before each launch and after the last, and may be null.
 *
 * The answer is kept, on disk too, by `name`, size class, block, GPU model and driver release. */
int gpuwhy_tune_launch(const char* name, size_t elements, unsigned block_threads,
                       struct CUstream_st* stream, gpuwhy_launch_function launch,
                       gpuwhy_reset_function reset, void* user, unsigned* blocks);

/* Starts CUDA and the device's primary context on another thread, and returns at once. Set CUDA's
 * environment variables before, and do not fork workers that need CUDA after. */
int gpuwhy_warm_up(int device);

/* Waits for that, and returns how it went. Optional: the program's first CUDA call waits too. */
int gpuwhy_wait_for_warm_up(int device);

/* Makes the calling thread, and those that it starts later, prefer memory on the device's NUMA node
 * and run on those of its allowed CPUs that are there.
 *
 * `node` gets that node, or -1 if there is no choice or none is known; nothing changes then.
 * `runs_there` gets 0 if no allowed CPU is on it. Either may be null. */
int gpuwhy_bind_near(int device, int* node, int* runs_there);

/* Later releases may add members at the end. */
typedef struct gpuwhy_finding {
  const char* id; /* a heading in docs/findings.md */
  int is_fault;   /* else it is advice */
  const char* summary;
  const char* evidence;
  const char* fix;
} gpuwhy_finding;

typedef struct gpuwhy_report gpuwhy_report;

/* Also tests managed memory, which can hang a GPU that others share. */
#define GPUWHY_PREFLIGHT_MANAGED 1U

/* Looks for a grid cliff and a slow link on the current context's GPU, with the rules of
 * `gpuwhy check`. Call it while the program has no work on that GPU and captures no graph. */
int gpuwhy_preflight(unsigned flags, gpuwhy_report** report);

/* Faults come first. Null past the last. Valid until the report is freed. */
const gpuwhy_finding* gpuwhy_report_finding(const gpuwhy_report* report, size_t index);

/* A line for each thing that could not be measured, with the reason; empty if all was. */
const char* gpuwhy_report_not_measured(const gpuwhy_report* report);

void gpuwhy_report_free(gpuwhy_report* report);

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*) */

#endif
