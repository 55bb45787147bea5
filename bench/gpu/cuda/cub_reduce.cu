#include "job.cuh"
#include <cub/device/device_reduce.cuh>

WORKLOAD(cub_reduce_sum) {
  int n = job.integer("n");
  return cub::DeviceReduce::Sum(job.scratch, job.scratch_bytes, job.array<float>("values", n),
                                job.array<float>("sum", 1), n);
}

WORKLOAD(cub_reduce_argmax) {
  long n = job.integer("n");
  return cub::DeviceReduce::ArgMax(job.scratch, job.scratch_bytes, job.array<double>("values", n),
                                   job.array<double>("maximum", 1), job.array<long>("index", 1), n);
}

WORKLOAD(cub_reduce_by_key) {
  int n = job.integer("n");
  return cub::DeviceReduce::ReduceByKey(job.scratch, job.scratch_bytes, job.array<int>("keys", n),
                                        job.array<int>("run_keys", n),
                                        job.array<float>("values", n), job.array<float>("sums", n),
                                        job.array<int>("runs", 1), cuda::std::plus<>{}, n);
}
