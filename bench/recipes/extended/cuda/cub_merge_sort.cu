#include <cub/device/device_merge.cuh>
#include <cub/device/device_merge_sort.cuh>
void keys(void *t, size_t &b, float *k, int n) {
  cub::DeviceMergeSort::SortKeys(t, b, k, n, cuda::std::less<>{});
}
void pairs(void *t, size_t &b, long *k, int *v, int n) {
  cub::DeviceMergeSort::SortPairs(t, b, k, v, n, cuda::std::greater<>{});
}
void merge(void *t, size_t &b, int *x, int *y, int *o, int n) {
  cub::DeviceMerge::MergeKeys(t, b, x, n, y, n, o);
}
