// sums (atomic | tree) FILE.npy: adds up four million floats on the GPU, in 64 groups.

#include <cstdint>
#include <cstdio>
#include <string>

constexpr int kGroups = 64;
constexpr int kThreads = 256;
constexpr int kTerms = 1 << 22;

__device__ float Term(int index) { return 1.0f / static_cast<float>(1 + index % 9973); }

// The order of the additions is that in which the threads arrive.
__global__ void AtomicSum(float* sums) {
  const int index = blockIdx.x * kThreads + threadIdx.x;
  atomicAdd(&sums[index % kGroups], Term(index));
}

__global__ void TreeSum(float* sums) {
  __shared__ float partial[kThreads];
  float sum = 0;
  for (int i = threadIdx.x * kGroups + blockIdx.x; i < kTerms; i += kThreads * kGroups) sum += Term(i);
  partial[threadIdx.x] = sum;
  for (int half = kThreads / 2; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half) partial[threadIdx.x] += partial[threadIdx.x + half];
  }
  if (threadIdx.x == 0) sums[blockIdx.x] = partial[0];
}

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  float result[kGroups];
  float* sums = nullptr;
  cudaMalloc(&sums, sizeof result);
  cudaMemset(sums, 0, sizeof result);
  if (std::string(argv[1]) == "atomic") {
    AtomicSum<<<kTerms / kThreads, kThreads>>>(sums);
  } else {
    TreeSum<<<kGroups, kThreads>>>(sums);
  }
  cudaMemcpy(result, sums, sizeof result, cudaMemcpyDeviceToHost);
  if (const cudaError_t error = cudaGetLastError()) {
    fprintf(stderr, "%s\n", cudaGetErrorString(error));
    return 1;
  }

  std::string header = "{'descr': '<f4', 'fortran_order': False, 'shape': (64,), }";
  header.resize(117, ' ');
  FILE* file = fopen(argv[2], "wb");
  if (file == nullptr) return 1;
  fprintf(file, "\x93NUMPY%c%c%c%c%s\n", 1, 0, 118, 0, header.c_str());
  fwrite(result, sizeof result, 1, file);
  return fclose(file);
}
