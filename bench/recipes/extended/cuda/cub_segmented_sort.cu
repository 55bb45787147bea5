#include <cub/device/device_segmented_radix_sort.cuh>
#include <cub/device/device_segmented_sort.cuh>
void radix(void *t, size_t &b, float *i, float *o, int n, int segments, int *s) {
  cub::DeviceSegmentedRadixSort::SortKeys(t, b, i, o, n, segments, s, s + 1);
}
void any(void *t, size_t &b, int *i, int *o, int n, int segments, int *s) {
  cub::DeviceSegmentedSort::SortKeys(t, b, i, o, n, segments, s, s + 1);
}
