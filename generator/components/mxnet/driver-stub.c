/* Stands in for libcuda.so.1 at the CPU levels, with the functions that the MXNet wheels import. It is never in an
   image. driver-stub.so is this file built for x86-64, so that testing needs no compiler:

   gcc -shared -fPIC -nostdlib -Os -s -Wl,-soname,libcuda.so.1,-z,noseparate-code,--build-id=none,--hash-style=both \
       -o driver-stub.so driver-stub.c */
#define CUDA_ERROR_NO_DEVICE 100
#define STUB(name) int name(void) { return CUDA_ERROR_NO_DEVICE; }

STUB(cuDeviceGet)
STUB(cuDevicePrimaryCtxRetain)
STUB(cuGetErrorString)
STUB(cuGraphKernelNodeGetParams)
STUB(cuGraphNodeGetType)
STUB(cuLaunchKernel)
STUB(cuModuleGetFunction)
STUB(cuModuleLoadData)
STUB(cuModuleLoadDataEx)
STUB(cuModuleUnload)
