// HIP before 6.2 lacks this header. The types can be named, as DaCe's headers do, but not computed
// with.
#pragma once

struct __hip_fp8_e4m3 {
  unsigned char bits;
};
struct __hip_fp8_e5m2 {
  unsigned char bits;
};
