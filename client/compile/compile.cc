#include "client/compile/compile.h"

#include <algorithm>
#include <filesystem>

#include "absl/strings/str_cat.h"
#include "base/files.h"
#include "base/status_macros.h"
#include "client/compile/inputs.h"
#include "client/remote/upload.h"
#include "proto/compile_command.h"

namespace lockstep {
namespace {

// Each header whose name a macro puts together takes two: one to learn of it, one to send it.
constexpr int kMostRounds = 64;

absl::Status ReadContent(const Endpoint& server, const v1::File& file, Endpoint::BlobSink consume) {
  int index = 0;
  return server.ReadBlobs(
      std::vector(file.chunks().begin(), file.chunks().end()), [&](std::string_view chunk) {
        if (index == file.chunks_size() || BlobId(chunk) != file.chunks(index++))
          return absl::DataLossError(absl::StrCat(server.name, " sent damaged content"));
        return consume(chunk);
      });
}

bool IsSafe(const CompileCommand& command, const v1::File& artifact) {
  // A link on the way could lead anywhere.
  std::error_code error;
  const std::string folder(DirectoryName(artifact.path()));
  return artifact.kind() == v1::File::REGULAR && command.MayWrite(artifact.path()) &&
         std::filesystem::weakly_canonical(folder, error) == folder;
}

}  // namespace

absl::StatusOr<v1::CompileResult> RequestCompile(const Endpoint& server, v1::CompileRequest request,
                                                 const std::string& compiler) {
  CompileInputs inputs(request, compiler);
  const std::atomic<bool> never = false;
  int idle_rounds = 0;
  for (int round = 0; round < kMostRounds; ++round) {
    inputs.FillIn(request);
    ASSIGN_OR_RETURN(v1::CompileResult result,
                     server.Call(&v1::CheckService::Stub::Compile, request));
    if (!result.missing_blobs().empty()) {
      RETURN_IF_ERROR(SendChunks(
          server, request.inputs(),
          std::vector(result.missing_blobs().begin(), result.missing_blobs().end()), never));
      continue;
    }
    // Nothing is assumed of a compile on this machine that is never used again.
    if (request.in_place() && result.entry() == 0) return result;
    if (result.incomplete()) return absl::FailedPreconditionError(result.uncacheable());
    const std::vector<const v1::File*> wrong = inputs.Refute(result.assumed());
    if (wrong.empty()) return result;
    request.add_refused_entries(result.entry());
    if (request.in_place()) continue;
    for (const v1::File* file : wrong) {
      // An old entry may be wrong about a file that a new compile does not look for.
      if (absl::Status corrected = inputs.Correct(*file); result.entry() == 0)
        RETURN_IF_ERROR(corrected);
    }
    const int before = request.inputs_size();
    inputs.FillIn(request);
    // One more try, since the result may have been another client's.
    if (result.entry() == 0 && request.inputs_size() == before && ++idle_rounds == 2)
      return absl::FailedPreconditionError(
          absl::StrCat(wrong[0]->path(), " cannot be sent as it is here"));
  }
  return absl::FailedPreconditionError("it kept finding more files to read");
}

absl::Status WriteArtifacts(const Endpoint& server, const v1::CompileRequest& request,
                            const v1::CompileResult& result) {
  const CompileCommand command(request);
  for (const v1::File& artifact : result.artifacts()) {
    if (!request.in_place() && !IsSafe(command, artifact))
      return absl::PermissionDeniedError(
          absl::StrCat("it would write ", artifact.path(), ", which its command does not name"));
  }
  std::vector<std::unique_ptr<AtomicFile>> files;
  for (const v1::File& artifact : result.artifacts()) {
    RETURN_IF_ERROR(MakeDirectories(std::string(DirectoryName(artifact.path()))));
    ASSIGN_OR_RETURN(files.emplace_back(),
                     AtomicFile::Create(artifact.path(),
                                        (artifact.executable() ? 0777 : 0666) & ~request.umask()));
    RETURN_IF_ERROR(ReadContent(
        server, artifact, [&](std::string_view chunk) { return files.back()->Append(chunk); }));
  }
  for (const auto& file : files) RETURN_IF_ERROR(file->Commit(/*durable=*/false));
  return absl::OkStatus();
}

absl::StatusOr<std::array<std::string, 2>> ReadMessages(const Endpoint& server,
                                                        const v1::CompileResult& result) {
  std::array<std::string, 2> texts;
  for (const int stream : {0, 1}) {
    RETURN_IF_ERROR(ReadContent(server,
                                stream == 0 ? result.standard_output() : result.standard_error(),
                                [&](std::string_view chunk) {
                                  texts[stream] += chunk;
                                  return absl::OkStatus();
                                }));
  }
  return texts;
}

}  // namespace lockstep
