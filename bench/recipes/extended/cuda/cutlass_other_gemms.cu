#include <cutlass/gemm/device/gemm.h>
using namespace cutlass;
using Rows = layout::RowMajor;
using Columns = layout::ColumnMajor;
template <int m, int n, int k> using Shape = gemm::GemmShape<m, n, k>;
using Doubles = gemm::device::Gemm<double, Rows, double, Columns, double, Rows, double,
                                   arch::OpClassTensorOp, arch::Sm80, Shape<64, 64, 16>,
                                   Shape<32, 32, 16>, Shape<8, 8, 4>>;
template __global__ void cutlass::Kernel<Doubles::GemmKernel>(Doubles::GemmKernel::Params);
using Bytes = gemm::device::Gemm<int8_t, Rows, int8_t, Columns, int32_t, Rows, int32_t,
                                 arch::OpClassTensorOp, arch::Sm80, Shape<64, 64, 64>,
                                 Shape<32, 32, 64>, Shape<16, 8, 32>>;
template __global__ void cutlass::Kernel<Bytes::GemmKernel>(Bytes::GemmKernel::Params);
using Small = gemm::device::Gemm<float, Rows, float, Rows, float, Rows, float, arch::OpClassSimt,
                                 arch::Sm50, Shape<32, 64, 8>, Shape<16, 32, 8>, Shape<1, 1, 1>>;
template __global__ void cutlass::Kernel<Small::GemmKernel>(Small::GemmKernel::Params);
