#include <cub/device/device_adjacent_difference.cuh>
#include <cub/device/device_run_length_encode.cuh>
#include <cub/device/device_select.cuh>
void encode(void *t, size_t &b, int *i, int *u, int *c, int *r, int n) {
  cub::DeviceRunLengthEncode::Encode(t, b, i, u, c, r, n);
}
void runs(void *t, size_t &b, short *i, int *o, int *l, int *r, int n) {
  cub::DeviceRunLengthEncode::NonTrivialRuns(t, b, i, o, l, r, n);
}
void differences(void *t, size_t &b, double *i, double *o, int n) {
  cub::DeviceAdjacentDifference::SubtractLeftCopy(t, b, i, o, n);
}
void flagged(void *t, size_t &b, double *i, char *f, double *o, int *c, int n) {
  cub::DeviceSelect::Flagged(t, b, i, f, o, c, n);
}
