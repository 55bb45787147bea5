#include <thrust/execution_policy.h>
#include <thrust/extrema.h>
#include <thrust/reduce.h>
#include <thrust/set_operations.h>
#include <thrust/unique.h>
void join(float *a, float *b, float *o, int n) {
  thrust::set_union(thrust::device, a, a + n, b, b + n, o);
}
void distinct(int *k, double *v, int n) { thrust::unique_by_key(thrust::device, k, k + n, v); }
void extremes(float *a, int n) { thrust::minmax_element(thrust::device, a, a + n); }
void totals(int *k, double *v, int *ko, double *vo, int n) {
  thrust::reduce_by_key(thrust::device, k, k + n, v, ko, vo);
}
