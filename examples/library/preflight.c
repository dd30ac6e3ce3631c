/* Asks, through the C interface, whether this machine will run kernels and copies as it should. */
#include <cuda_runtime_api.h>
#include <gpuwhy/gpuwhy.h>
#include <stdio.h>

int main(void) {
  if (cudaSetDevice(0) != cudaSuccess) return 2;
  gpuwhy_report* report = NULL;
  const int status = gpuwhy_preflight(0, &report);
  if (status != 0) {
    puts(gpuwhy_status_text(status));
    return 2;
  }
  size_t count = 0;
  int faults = 0;
  for (const gpuwhy_finding* found = NULL; (found = gpuwhy_report_finding(report, count));
       ++count) {
    printf("%s: %s\n%s\n", found->id, found->summary, found->fix);
    faults += found->is_fault;
  }
  printf("%d faults\n%s", faults, gpuwhy_report_not_measured(report));
  gpuwhy_report_free(report);
  return faults > 0;
}
