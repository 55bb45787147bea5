#include "job.cuh"
#include <cub/device/device_select.cuh>

struct Below {
  int limit;
  __host__ __device__ bool operator()(int value) const { return value < limit; }
};

WORKLOAD(cub_select_if) {
  int n = job.integer("n");
  return cub::DeviceSelect::If(job.scratch, job.scratch_bytes, job.array<int>("values", n),
                               job.array<int>("kept", n), job.array<int>("kept_count", 1), n,
                               Below{job.integer("limit")});
}

WORKLOAD(cub_select_unique) {
  int n = job.integer("n");
  return cub::DeviceSelect::Unique(job.scratch, job.scratch_bytes, job.array<long>("values", n),
                                   job.array<long>("kept", n), job.array<int>("kept_count", 1), n);
}
