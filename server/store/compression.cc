#include "server/store/compression.h"

#include <zstd.h>

#include <memory>

#include "absl/log/check.h"

namespace lockstep::server {

std::string Compress(std::string_view content) {
  const std::unique_ptr<ZSTD_CCtx, decltype(&ZSTD_freeCCtx)> context(ZSTD_createCCtx(),
                                                                     ZSTD_freeCCtx);
  CHECK(context != nullptr);
  ZSTD_CCtx_setParameter(context.get(), ZSTD_c_checksumFlag, 1);
  std::string frame(ZSTD_compressBound(content.size()), '\0');
  const size_t size =
      ZSTD_compress2(context.get(), frame.data(), frame.size(), content.data(), content.size());
  CHECK(!ZSTD_isError(size)) << ZSTD_getErrorName(size);
  frame.resize(size);
  frame.shrink_to_fit();
  return frame;
}

std::optional<std::string> Decompress(std::string_view frame, size_t limit) {
  // The values that mean "unknown" and "error" are above any limit.
  const auto size = ZSTD_getFrameContentSize(frame.data(), frame.size());
  if (size > limit) return std::nullopt;
  std::string content(size, '\0');
  if (ZSTD_decompress(content.data(), size, frame.data(), frame.size()) != size) {
    return std::nullopt;
  }
  return content;
}

}  // namespace lockstep::server
