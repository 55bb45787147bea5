#include "job.cuh"
#include <cub/device/device_histogram.cuh>

WORKLOAD(cub_histogram_even) {
  int n = job.integer("n"), bins = job.integer("bins");
  return cub::DeviceHistogram::HistogramEven(
      job.scratch, job.scratch_bytes, job.array<float>("samples", n),
      job.array<int>("counts", bins), bins + 1, 0.0f, 1.0f, n);
}

WORKLOAD(cub_histogram_range) {
  int n = job.integer("n"), bins = job.integer("bins");
  return cub::DeviceHistogram::HistogramRange(
      job.scratch, job.scratch_bytes, job.array<float>("samples", n),
      job.array<int>("counts", bins), bins + 1, job.array<float>("levels", bins + 1), n);
}
