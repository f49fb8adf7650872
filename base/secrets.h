#pragma once

// Finds the secrets among environment variables, and keeps their values out of text.
//
// A secret is the value of a variable with a name such as API_TOKEN, or the password of a URL.
// Values that could not be secret, such as "1", "false" or the path of a key file, are left alone,
// because masking them would only garble reports.
//
// In text, a secret is replaced by a marker that names its variable:
//
//     curl --token [secret:API_TOKEN] https://ci:[secret:URL_PASSWORD]@example.org/
//
// Whoever has that variable can restore the text, which is how a stored command runs again.
// Files are masked without moving any byte, so that their formats stay valid: the secret is
// overwritten by stars, with four digits that stand for the variable's name.

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"

namespace lockstep {

// Whether a variable of this name may hold a secret. docs/secrets.md lists the words.
bool IsSecretName(std::string_view name);

// Threads may share it.
class Secrets {
 public:
  // `variables` are NAME=VALUE. If a name repeats, markers call the last value NAME, and the one
  // before it NAME_2. The passwords of URLs in `command` are called URL_PASSWORD. An assignment
  // in `command` counts like a variable.
  explicit Secrets(std::span<const std::string> variables,
                   std::span<const std::string> command = {});

  // The names in the markers of `text`.
  static std::vector<std::string> NamesIn(std::string_view text);

  // Replaces each whole secret by its marker, and the password of any other URL by "[secret]".
  std::string Mask(std::string_view text) const;
  // Like Mask, and also replaces by "[secret]" the fragments of a secret that truncation, a line
  // break or an encoding has left. That cannot be undone.
  std::string MaskProse(std::string_view text) const;
  // Undoes Mask. The error names a variable that is missing.
  absl::StatusOr<std::string> Restore(std::string_view text) const;

  // Nothing if the content holds no secret.
  std::optional<std::string> MaskFile(std::string_view content) const;
  std::string RestoreFile(std::string content) const;

  // As NAME=VALUE, the variables that the secrets in `text` come from.
  std::vector<std::string> VariablesIn(std::string_view text) const;

 private:
  struct Secret {
    // Where the value next stands in `text`, or npos.
    size_t Find(std::string_view text, size_t from) const;
    // What overwrites the value in a file.
    std::string Filler() const;

    std::string name;
    std::string value;
    std::string variable;
    // A value that is too short or too common is masked only as the password of a URL.
    bool is_masked = false;
  };

  void AddVariable(const std::string& name, const std::string& value);
  void Add(std::string_view name, std::string_view value, std::string_view variable,
           bool is_masked);
  std::string MaskUrls(std::string_view text) const;
  std::string MaskPieces(std::string_view text) const;
  size_t PieceAt(std::string_view text, size_t at) const;

  // The longest first, since one secret may contain another.
  std::vector<Secret> secrets_;
  // The masked values, as they are and in their usual encodings.
  std::vector<std::string> spellings_;
  // For each four bytes that occur in `spellings_`, the indexes and offsets at which they do.
  absl::flat_hash_map<std::string, std::vector<std::pair<size_t, size_t>>> places_;
};

}  // namespace lockstep
