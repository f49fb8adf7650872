#include "client/launcher/receipts.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "client/launcher/coverage.h"
#include "client/launcher/replay.h"
#include "client/receipt/receipt.h"
#include "client/transport/variables.h"
#include "proto/compile_command.h"
#include "proto/files.h"

namespace lockstep::client {
namespace {

using Kind = Fact::Kind;

// A compile with more output, or more files to look at, is slow enough for an ordinary hit.
constexpr size_t kLargestReceipt = 256 << 10;
// Larger inputs are known by their stamps.
constexpr uint64_t kLargestRead = 256 << 10;
// After this long the next hit goes through the database, which so learns that its entry is in use.
constexpr absl::Duration kLife = absl::Hours(7 * 24);

bool IsPlain(const v1::CompileRequest& request, const v1::CompileResult& result) {
  uint64_t size = 0;
  for (const v1::File& artifact : result.artifacts()) {
    if (artifact.kind() != v1::File::REGULAR || !artifact.has_permissions()) return false;
    size += artifact.size();
  }
  const auto is_ordinary = [](const auto& variable) {
    return variable.first != kMachineVariable &&
           std::ranges::all_of(variable.first, absl::ascii_isgraph);
  };
  return size < kLargestReceipt && result.verdict() == v1::Check::DETERMINISTIC &&
         result.uncacheable().empty() && result.reads_all_variables().empty() &&
         result.standard_output().size() + result.standard_error().size() == 0 &&
         !request.has_standard_input() && !result.variables().empty() &&
         std::ranges::all_of(result.variables(), is_ordinary);
}

// Adds facts that imply the statement, and returns false if there are none. The facts are observed
// before the statement is checked, so a file that changes in between spoils the receipt.
bool AddFactsFor(const v1::File& statement, const FactCache& known, std::vector<Fact>& facts) {
  const absl::Time now = absl::Now();
  const std::string& path = statement.path();
  const bool is_regular = statement.kind() == v1::File::REGULAR;
  if (!is_regular && !statement.has_content() && !statement.has_modified()) {
    facts.push_back(Fact::Observe(Kind::kType, path));
    return Holds(statement);
  }
  // Going by content lets the receipt outlive a `touch` or a new checkout.
  const bool by_content = is_regular && statement.has_content() && statement.size() <= kLargestRead;
  if (by_content) facts.push_back(Fact::Observe(Kind::kContent, path));
  if (!by_content || statement.has_modified()) facts.push_back(Fact::Observe(Kind::kStamp, path));
  struct stat info{};
  const bool is_recent = lstat(path.c_str(), &info) != 0 ||
                         now - absl::TimeFromTimespec(info.st_ctim) < kCoarsestFileTime;
  if (is_recent && !by_content) return false;
  return known.Holds(statement);
}

}  // namespace

void WithdrawReceipts(const std::string& database, const v1::CompileRequest& request) {
  const v1::CompileResult expected = ExpectedOutputs(request);
  for (const v1::File& output : expected.artifacts())
    unlink(ReceiptOfOutput(database, output.path()).c_str());
}

absl::Status LeaveReceipt(const std::string& database, const Endpoint& service,
                          const v1::CompileRequest& request, const v1::CompileResult& result,
                          const std::string& search_path, const FactCache& known,
                          std::string message) {
  const v1::CompileResult expected = ExpectedOutputs(request);
  if (expected.artifacts().empty() || !IsPlain(request, result)) return absl::OkStatus();
  std::string variables = "LOCKSTEP_*\n";
  for (const std::string_view name : AlwaysKeyedNames()) absl::StrAppend(&variables, name, "\n");
  for (const auto& [name, digest] : result.variables()) absl::StrAppend(&variables, name, "\n");
  std::error_code error;
  Receipt receipt{.facts = {Fact::Observe(Kind::kCall),
                            Fact::Observe(Kind::kBefore,
                                          absl::StrCat(absl::ToUnixSeconds(absl::Now() + kLife))),
                            Fact::Observe(Kind::kVariables, variables),
                            Fact::Observe(Kind::kIdentity, database),
                            Fact::Observe(Kind::kStamp,
                                          std::filesystem::read_symlink("/proc/self/exe", error))},
                  .message = std::move(message)};
  for (const std::string_view folder : absl::StrSplit(search_path, ':')) {
    const std::string place = absl::StrCat(folder.empty() ? "." : folder, "/", request.command(0));
    receipt.facts.push_back(Fact::Observe(Kind::kStamp, place));
  }
  for (const FileList* statements : {&result.assumed(), &result.toolchain()}) {
    for (const v1::File& statement : *statements) {
      if (!AddFactsFor(statement, known, receipt.facts)) return absl::OkStatus();
    }
  }
  for (const v1::File& artifact : result.artifacts()) {
    ASSIGN_OR_RETURN(std::string content, ReadWhole(service, artifact));
    receipt.files.push_back({artifact.path(), artifact.permissions() & 0777, std::move(content)});
  }
  const std::string bytes = receipt.Encode();
  if (bytes.size() > kLargestReceipt) return absl::OkStatus();

  mkdir(ReceiptFolder(database).c_str(), S_IRWXU);
  const std::string path = ReceiptOfOutput(database, expected.artifacts(0).path());
  ASSIGN_OR_RETURN(const auto file, AtomicFile::Create(path, S_IRUSR | S_IWUSR));
  RETURN_IF_ERROR(file->Append(bytes));
  RETURN_IF_ERROR(file->Commit(/*durable=*/false));
  const std::string link = ReceiptOfCall(database);
  unlink(link.c_str());
  return symlink(std::string(BaseName(path)).c_str(), link.c_str()) == 0 ? absl::OkStatus()
                                                                         : FileError("link", link);
}

}  // namespace lockstep::client
