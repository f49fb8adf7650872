#include "compiler_core/judge/bookkeeping.h"

#include "absl/strings/match.h"
#include "catalog/catalog.h"
#include "re2/re2.h"

namespace lockstep::engine {

// Each alternative of these patterns matches whole names, and stands for all that lies below it.
// They are in Latin-1, since a path need not be UTF-8.

bool IsBookkeeping(std::string_view path) {
  static const LazyRE2 kPattern = {
      R"((?:^|/)(?:)"
      // Logs, and the state of tools of all kinds.
      R"([^/]*\.(?:log|pid)|nohup\.out|\.git|\.gitignore|\.hgignore|CACHEDIR\.TAG)"
      // ninja and meson.
      R"(|\.ninja_(?:log|deps|lock)|meson-(?:logs|info|uninstalled)|[^/]*\.p/[^/]*\.(?:d|symbols))"
      // CMake. Objects lie in CMakeFiles/TARGET.dir.
      R"(|CMakeCache\.txt|cmake_install\.cmake|CTestTestfile\.cmake|DartConfiguration\.tcl)"
      R"(|CPack(?:Source)?Config\.cmake|install_manifest[^/]*\.txt|compile_commands\.json|\.cmake)"
      R"(|Testing/(?:Temporary|TAG)|_CPack_Packages|[^/]*-stamp/[^/]*\.(?:txt|cmake))"
      R"(|CMakeFiles/(?:[^/]*$|pkgRedirects|Progress|Export))"
      R"(|CMakeFiles/.*(?:\.(?:d|make|cmake|txt|ts|internal|json|rsp|includecache|modmap|ddi|dd))"
      R"(|/cmake_pch[^/]*\.(?:[hc]xx|[hc]))$)"
      // cargo.
      R"(|\.fingerprint|\.rustc_info\.json|\.rustdoc_fingerprint\.json|\.cargo-[a-z-]*lock)"
      R"(|\.future-incompat-report\.json|(?:debug|release|target/[^/]*)/(?:incremental)"
      R"(|(?:deps/|examples/|build/[^/]*/)?[^/]*\.d$)"
      R"(|build/[^/]*/(?:output|root-output|stderr|invoked\.timestamp)$))"
      // autotools, Kbuild, SCons, waf, doit, Gradle, Maven, TypeScript and the JVM.
      R"(|config\.(?:status|cache)|autom4te\.cache|\.deps|\.[^/]*\.cmd$|\.sconsign[^/]*|\.sconf_temp)"
      R"(|\.lock-waf[^/]*|\.wafpickle[^/]*|c4che|\.doit\.db[^/]*|\.gradle|maven-status)"
      R"(|[^/]*\.tsbuildinfo|hsperfdata_[^/]*)"
      R"()(?:/|$))",
      RE2::Latin1};
  // meson keeps the pkg-config files that it installs among its private ones.
  return RE2::PartialMatch(path, *kPattern) || AnyProbeListsPart(&Manifest::bookkeeping, path) ||
         (IsConfigureTest(path) && !path.ends_with(".pc"));
}

bool IsConfigureTest(std::string_view path) {
  static const LazyRE2 kPattern = {
      R"((?:^|/)(?:CMakeFiles/(?:CMakeScratch|CMakeTmp|\d+\.\d+\.[^/]*|FortranCInterface)"
      R"(|_CMakeLTOTest[^/]*|Find(?:OpenMP|MPI)|Check(?:TypeSize|CUDA))"
      R"()|meson-private|conftest(?:\d*|\.(?:[a-oq-z]\w*)))(?:/|$))",
      RE2::Latin1};
  return RE2::PartialMatch(path, *kPattern);
}

bool IsDepfile(std::string_view path) {
  return path.ends_with(".d") || path.ends_with(".dep") || path.ends_with(".Tpo") ||
         path.ends_with(".Tplo");
}

bool IsInToolState(std::string_view path) { return AnyProbeListsPart(&Manifest::tool_state, path); }

bool IsInProbedCache(std::string_view path) {
  return AnyProbeListsPart(&Manifest::probed_caches, path);
}

bool IsInKnownCache(std::string_view path) {
  return IsInProbedCache(path) || AnyProbeListsPart(&Manifest::other_caches, path);
}

bool IsNamedLikeCache(std::string_view name) {
  return absl::StrContainsIgnoreCase(name, "cache") || IsInKnownCache(name);
}

bool IsNamedLikeTemporary(std::string_view name) {
  static const LazyRE2 kPattern = {R"(^(?:tmp[._]?\w{6}|cc\w{6}\.))", RE2::Latin1};
  return RE2::PartialMatch(name, *kPattern);
}

}  // namespace lockstep::engine
