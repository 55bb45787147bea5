#include "job.cuh"
#include <cub/device/device_radix_sort.cuh>

WORKLOAD(cub_sort_keys) {
  int n = job.integer("n");
  return cub::DeviceRadixSort::SortKeys(job.scratch, job.scratch_bytes,
                                        job.array<unsigned>("keys", n),
                                        job.array<unsigned>("sorted_keys", n), n);
}

WORKLOAD(cub_sort_pairs) {
  int n = job.integer("n");
  return cub::DeviceRadixSort::SortPairs(
      job.scratch, job.scratch_bytes, job.array<double>("keys", n),
      job.array<double>("sorted_keys", n), job.array<int>("values", n),
      job.array<int>("sorted_values", n), n);
}
