// D = A B + C / 2, with B in columns and the rest in rows.
#include "job.cuh"
#include <cutlass/gemm/device/gemm.h>

template <int m, int n, int k> using Shape = cutlass::gemm::GemmShape<m, n, k>;
using Rows = cutlass::layout::RowMajor;
using Columns = cutlass::layout::ColumnMajor;
using Gemm = cutlass::gemm::device::Gemm<
    double, Rows, double, Columns, double, Rows, double, cutlass::arch::OpClassTensorOp,
    cutlass::arch::Sm80, Shape<64, 64, 16>, Shape<32, 32, 16>, Shape<8, 8, 4>,
    cutlass::epilogue::thread::LinearCombination<double, 1>,
    cutlass::gemm::threadblock::GemmIdentityThreadblockSwizzle<>, /*Stages=*/4>;

WORKLOAD(cutlass_dgemm) {
  int m = job.integer("m"), n = job.integer("n"), k = job.integer("k");
  Gemm::Arguments arguments({m, n, k}, {job.array<double>("a", m * k), k},
                            {job.array<double>("b", k * n), k}, {job.array<double>("c", m * n), n},
                            {job.array<double>("d", m * n), n}, {1.0, 0.5});
  cutlass::Status status = Gemm::can_implement(arguments);
  if (status == cutlass::Status::kSuccess && job.scratch)
    status = Gemm()(arguments);
  if (status != cutlass::Status::kSuccess)
    throw std::runtime_error(cutlass::cutlassGetStatusString(status));
  return cudaGetLastError();
}
