#include "ci/forge/signatures.h"

#include <openssl/crypto.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>

#include <memory>

#include "absl/log/check.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace lockstep::ci {
namespace {

const unsigned char* Bytes(std::string_view text) {
  return reinterpret_cast<const unsigned char*>(text.data());
}

template <typename Object, typename Free>
auto Owned(Object* object, Free free) {
  return std::unique_ptr<Object, Free>(object, free);
}

}  // namespace

std::string HmacSha256(std::string_view key, std::string_view message) {
  std::string digest(32, '\0');
  CHECK(HMAC(EVP_sha256(), key.empty() ? "" : key.data(), static_cast<int>(key.size()),
             Bytes(message), message.size(), reinterpret_cast<unsigned char*>(digest.data()),
             nullptr) != nullptr);
  return digest;
}

bool SecretsAreEqual(std::string_view first, std::string_view second) {
  const std::string digests[] = {HmacSha256("", first), HmacSha256("", second)};
  return CRYPTO_memcmp(digests[0].data(), digests[1].data(), digests[0].size()) == 0;
}

absl::StatusOr<std::string> SignedToken(std::string_view claims, std::string_view private_key_pem) {
  const std::string text = absl::StrCat(absl::WebSafeBase64Escape(R"({"alg":"RS256","typ":"JWT"})"),
                                        ".", absl::WebSafeBase64Escape(claims));
  const auto source = Owned(
      BIO_new_mem_buf(private_key_pem.data(), static_cast<int>(private_key_pem.size())), BIO_free);
  char no_password[] = "";
  const auto key =
      Owned(PEM_read_bio_PrivateKey(source.get(), nullptr, nullptr, no_password), EVP_PKEY_free);
  const auto context = Owned(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  size_t size = key != nullptr ? EVP_PKEY_get_size(key.get()) : 0;
  std::string signature(size, '\0');
  if (key == nullptr || EVP_PKEY_is_a(key.get(), "RSA") != 1 ||
      EVP_DigestSignInit(context.get(), nullptr, EVP_sha256(), nullptr, key.get()) != 1 ||
      EVP_DigestSign(context.get(), reinterpret_cast<unsigned char*>(signature.data()), &size,
                     Bytes(text), text.size()) != 1)
    return absl::InvalidArgumentError("the App's key is not an RSA private key in PEM");
  return absl::StrCat(text, ".", absl::WebSafeBase64Escape(signature.substr(0, size)));
}

}  // namespace lockstep::ci
