// HIP before 5.7 lacks this header. The type can be named, as DaCe's headers do, but not computed
// with.
#pragma once

struct __hip_bfloat16 {
  unsigned short bits;
};
