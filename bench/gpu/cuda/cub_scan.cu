#include "job.cuh"
#include <cub/device/device_scan.cuh>

WORKLOAD(cub_scan_i32) {
  int n = job.integer("n");
  return cub::DeviceScan::ExclusiveSum(job.scratch, job.scratch_bytes, job.array<int>("values", n),
                                       job.array<int>("sums", n), n);
}

WORKLOAD(cub_scan_f64) {
  int n = job.integer("n");
  return cub::DeviceScan::InclusiveSum(job.scratch, job.scratch_bytes,
                                       job.array<double>("values", n), job.array<double>("sums", n),
                                       n);
}

WORKLOAD(cub_scan_by_key) {
  int n = job.integer("n");
  return cub::DeviceScan::InclusiveSumByKey(
      job.scratch, job.scratch_bytes, job.array<int>("keys", n), job.array<float>("values", n),
      job.array<float>("sums", n), n);
}
