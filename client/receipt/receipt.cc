#include "client/receipt/receipt.h"

#include <dirent.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <ctime>
#include <optional>

#include "base/bounded_read.h"

#define XXH_INLINE_ALL
#include "xxhash.h"

namespace lockstep::client {
namespace {

constexpr uint64_t kPaths = 4096;
constexpr size_t kLargestRead = 16 << 20;
// In an encoded receipt, these stand where a fact has its kind.
constexpr char kFile = 'F';
constexpr char kMessage = 'M';

template <typename Value>
std::string BytesOf(const Value& value) {
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

std::string Digest(std::string_view text) {
  return BytesOf(XXH3_128bits(text.data(), text.size()));
}

std::string Read(const std::string& path) {
  const int file = open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  std::string content;
  if (!ReadAtMost(file, kLargestRead, content)) content.clear();
  close(file);
  return content;
}

std::string TargetOf(const std::string& link) {
  char target[PATH_MAX];
  return {target,
          static_cast<size_t>(std::max<ssize_t>(readlink(link.c_str(), target, PATH_MAX), 0))};
}

std::string DescribeCall() {
  std::string call = Read("/proc/self/cmdline");
  call.erase(0, call.find('\0'));
  const mode_t mask = umask(0);
  umask(mask);
  call += BytesOf(mask) + BytesOf(geteuid()) + TargetOf("/proc/self/cwd");
  DIR* descriptors = opendir("/proc/self/fd");
  for (const dirent* entry = nullptr; descriptors != nullptr && (entry = readdir(descriptors));) {
    const int number = static_cast<int>(strtol(entry->d_name, nullptr, 10));
    if (number > STDERR_FILENO && fcntl(number, F_GETFD) == 0) call += BytesOf(number);
  }
  if (descriptors != nullptr) closedir(descriptors);
  return call;
}

std::string DescribeVariables(std::string_view lines) {
  std::vector<std::string> names;
  for (size_t end = 0; (end = lines.find('\n')) != lines.npos; lines.remove_prefix(end + 1))
    names.emplace_back(lines.substr(0, end));
  std::vector<std::string_view> variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string name(*entry, strcspn(*entry, "="));
    const auto matches = [&](const std::string& each) {
      return each == name || (each.ends_with('*') && fnmatch(each.c_str(), name.c_str(), 0) == 0);
    };
    if (std::ranges::any_of(names, matches)) variables.emplace_back(*entry, strlen(*entry) + 1);
  }
  std::ranges::sort(variables);
  std::string text;
  for (const std::string_view variable : variables) text += variable;
  return text;
}

std::string DescribePath(Fact::Kind kind, const std::string& path) {
  struct statx info{};
  const int flags = kind == Fact::Kind::kIdentity ? 0 : AT_SYMLINK_NOFOLLOW;
  if (statx(AT_FDCWD, path.c_str(), flags, STATX_BASIC_STATS | STATX_BTIME, &info) != 0) return "";
  if (kind == Fact::Kind::kType)
    return BytesOf(info.stx_mode & S_IFMT) + (S_ISLNK(info.stx_mode) ? TargetOf(path) : "");
  if (kind == Fact::Kind::kContent)
    return BytesOf(info.stx_mode) + (S_ISREG(info.stx_mode) ? Read(path) : "");
  const std::string inode =
      BytesOf(info.stx_dev_major) + BytesOf(info.stx_dev_minor) + BytesOf(info.stx_ino);
  if (kind == Fact::Kind::kIdentity) return inode + BytesOf(info.stx_btime);
  return inode + BytesOf(info.stx_mode) + BytesOf(info.stx_size) + BytesOf(info.stx_mtime) +
         BytesOf(info.stx_ctime);
}

std::string Describe(Fact::Kind kind, const std::string& subject) {
  if (kind == Fact::Kind::kCall) return DescribeCall();
  if (kind == Fact::Kind::kBefore)
    return BytesOf(time(nullptr) < strtoll(subject.c_str(), nullptr, 10));
  if (kind == Fact::Kind::kVariables) return DescribeVariables(subject);
  return DescribePath(kind, subject);
}

// A record is a letter and two texts, each after its length.
void AppendRecord(char letter, std::string_view first, std::string_view second, std::string& out) {
  out += letter;
  for (const std::string_view text : {first, second}) out.append(BytesOf(text.size())).append(text);
}

std::string TakeText(std::string_view& rest) {
  size_t size = 0;
  rest.remove_prefix(rest.copy(reinterpret_cast<char*>(&size), sizeof size));
  std::string text(rest.substr(0, size));
  rest.remove_prefix(text.size());
  return text;
}

std::optional<Receipt> Decode(std::string_view bytes) {
  constexpr size_t kDigestSize = sizeof(XXH128_hash_t);
  if (bytes.size() < kDigestSize || !bytes.starts_with(Digest(bytes.substr(kDigestSize))))
    return std::nullopt;
  Receipt receipt;
  for (bytes.remove_prefix(kDigestSize); !bytes.empty();) {
    const char letter = bytes.front();
    bytes.remove_prefix(1);
    std::string first = TakeText(bytes);
    std::string second = TakeText(bytes);
    if (letter == kMessage) {
      receipt.message = std::move(first);
    } else if (letter == kFile) {
      char* path = nullptr;
      const auto permissions = static_cast<unsigned>(strtoul(first.c_str(), &path, 10));
      receipt.files.push_back({path, permissions, std::move(second)});
    } else {
      receipt.facts.push_back({static_cast<Fact::Kind>(letter), first, second});
    }
  }
  return receipt;
}

// Whether replacing the old file is the same as overwriting it, as for the launcher's replay. A
// folder with a default ACL would give a new file other permissions.
bool IsReplaceable(const Receipt::File& file) {
  const std::string folder = file.path.substr(0, file.path.rfind('/') + 1);
  if (getxattr(folder.c_str(), "system.posix_acl_default", nullptr, 0) > 0) return false;
  struct stat old{};
  return lstat(file.path.c_str(), &old) != 0 ||
         (old.st_mode == (S_IFREG | file.permissions) && old.st_nlink == 1 &&
          old.st_uid == geteuid() && (old.st_mode & S_IWUSR) != 0);
}

bool Write(const Receipt::File& file) {
  const std::string draft = file.path + ".lockstep-" + std::to_string(getpid());
  const int out = open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, S_IRUSR | S_IWUSR);
  if (out < 0) return false;
  const bool is_whole =
      write(out, file.content.data(), file.content.size()) == std::ssize(file.content) &&
      fchmod(out, file.permissions) == 0;
  if (close(out) == 0 && is_whole && rename(draft.c_str(), file.path.c_str()) == 0) return true;
  unlink(draft.c_str());
  return false;
}

std::string PathFor(std::string_view database, const char* prefix, std::string_view text) {
  return ReceiptFolder(database) + prefix +
         std::to_string(XXH3_64bits(text.data(), text.size()) % kPaths);
}

}  // namespace

Fact Fact::Observe(Kind kind, std::string subject) {
  std::string value = Digest(Describe(kind, subject));
  return {kind, std::move(subject), std::move(value)};
}

std::string Receipt::Encode() const {
  std::string records;
  for (const Fact& fact : facts)
    AppendRecord(static_cast<char>(fact.kind), fact.subject, fact.value, records);
  for (const File& file : files)
    AppendRecord(kFile, std::to_string(file.permissions) + file.path, file.content, records);
  AppendRecord(kMessage, message, "", records);
  return Digest(records) + records;
}

std::string ReceiptFolder(std::string_view database) { return std::string(database) + "-receipts"; }

std::string ReceiptOfOutput(std::string_view database, std::string_view output) {
  return PathFor(database, "/output.", output);
}

std::string ReceiptOfCall(std::string_view database) {
  return PathFor(database, "/call.", DescribeCall());
}

bool Redeem(const std::string& path) {
  const std::optional<Receipt> receipt = Decode(Read(path));
  const auto holds = [](const Fact& fact) {
    return Digest(Describe(fact.kind, fact.subject)) == fact.value;
  };
  if (!receipt || !std::ranges::all_of(receipt->facts, holds) ||
      !std::ranges::all_of(receipt->files, IsReplaceable) ||
      !std::ranges::all_of(receipt->files, Write))
    return false;
  fputs(receipt->message.c_str(), stderr);
  return true;
}

}  // namespace lockstep::client
