// clang runs both stages on device code, takes options through -mllvm, and leaves host code alone.
// DEFINE: %{clang} = clang -x cuda -nocudainc -nocudalib --cuda-feature=+ptx88 --cuda-gpu-arch=sm_90 -O3 -S -w %s
// RUN: %{clang} --cuda-device-only -fpass-plugin=%plugin -Rpass=heddle -o - 2> %t.log | FileCheck %s
// RUN: FileCheck %s --check-prefix=REMARK --input-file %t.log
// RUN: %{clang} --cuda-device-only -o %t.stock
// RUN: %{clang} --cuda-device-only -fpass-plugin=%plugin -mllvm -heddle-ir=off -mllvm -heddle-machine=off -o - | diff - %t.stock
// RUN: %{clang} --cuda-host-only -o %t.host
// RUN: %{clang} --cuda-host-only -fpass-plugin=%plugin -mllvm -heddle-scheduler=random -o - | diff - %t.host

// CHECK-COUNT-4: ld.global
// CHECK-COUNT-4: st.global
// CHECK: fence.release
// REMARK: clang.cu:{{.*}} remark: {{.*}} [-Rpass=heddle-machine]

#ifdef __CUDA_ARCH__
extern "C" __attribute__((global)) void swap_in(int *__restrict__ a, int *__restrict__ b, int *done) {
  for (int i = 0; i < 4; ++i)
    b[64 * i] = a[64 * i];
  *a = 0;
  __atomic_fetch_add(done, 1, __ATOMIC_RELEASE);
}
#endif

int on_host(int *__restrict__ a, int *__restrict__ b) { return *a * 3 + (*b ^ 5); }
