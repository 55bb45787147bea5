#include <cub/device/device_histogram.cuh>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_reduce.cuh>
#include <cub/device/device_scan.cuh>
void sort(void *t, size_t &b, short *i, short *o, float *v, float *w, int n) {
  cub::DeviceRadixSort::SortPairsDescending(t, b, i, o, v, w, n);
}
void least(void *t, size_t &b, long *i, long *o, int n) { cub::DeviceReduce::Min(t, b, i, o, n); }
void running(void *t, size_t &b, float *i, float *o, long n) {
  cub::DeviceScan::InclusiveScan(t, b, i, o, cuda::maximum<>{}, n);
}
void bins(void *t, size_t &b, unsigned short *s, int *h, int l, int lo, int hi, int n) {
  cub::DeviceHistogram::HistogramEven(t, b, s, h, l, lo, hi, n);
}
