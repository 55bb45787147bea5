// D = A B + C / 2, with B in columns and the rest in rows.
#include "job.cuh"
#include <cutlass/gemm/device/gemm.h>

using cutlass::half_t;
using cutlass::arch::OpClassSimt;
using cutlass::arch::OpClassTensorOp;
template <int m, int n, int k> using Shape = cutlass::gemm::GemmShape<m, n, k>;
using Rows = cutlass::layout::RowMajor;
using Columns = cutlass::layout::ColumnMajor;

template <class T, class Sum, class Unit, class Block, class Warp, class Instruction,
          int store_width>
using Gemm = cutlass::gemm::device::Gemm<
    T, Rows, T, Columns, T, Rows, Sum, Unit, cutlass::arch::Sm80, Block, Warp, Instruction,
    cutlass::epilogue::thread::LinearCombination<T, store_width, Sum, Sum>,
    cutlass::gemm::threadblock::GemmIdentityThreadblockSwizzle<>, /*Stages=*/4>;

template <class Operation> cudaError_t launch(const Job &job) {
  using T = typename Operation::ElementA;
  using Sum = typename Operation::ElementAccumulator;
  int m = job.integer("m"), n = job.integer("n"), k = job.integer("k");
  typename Operation::Arguments arguments(
      {m, n, k}, {job.array<T>("a", m * k), k}, {job.array<T>("b", k * n), k},
      {job.array<T>("c", m * n), n}, {job.array<T>("d", m * n), n}, {Sum(1), Sum(0.5)});
  cutlass::Status status = Operation::can_implement(arguments);
  if (status == cutlass::Status::kSuccess && job.scratch)
    status = Operation()(arguments);
  if (status != cutlass::Status::kSuccess)
    throw std::runtime_error(cutlass::cutlassGetStatusString(status));
  return cudaGetLastError();
}

WORKLOAD(cutlass_sgemm) {
  return launch<
      Gemm<float, float, OpClassSimt, Shape<128, 128, 8>, Shape<32, 64, 8>, Shape<1, 1, 1>, 1>>(
      job);
}

WORKLOAD(cutlass_hgemm) {
  return launch<Gemm<half_t, float, OpClassTensorOp, Shape<128, 128, 32>, Shape<64, 64, 32>,
                     Shape<16, 8, 16>, 8>>(job);
}

WORKLOAD(cutlass_dgemm) {
  return launch<Gemm<double, double, OpClassTensorOp, Shape<64, 64, 16>, Shape<32, 32, 16>,
                     Shape<8, 8, 4>, 1>>(job);
}
