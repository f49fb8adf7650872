// The options of ASan and UBSan. They are built in, as tests give programs a bare environment.

const char* Options() asm("__asan_default_options");
const char* Options() {
  // The prebuilt protobuf grows a repeated field without moving the poison that its headers laid.
  return "detect_container_overflow=0:exitcode=66:print_suppressions=0";
}

// Or it would exit with 1, which is a verdict, and a fuzzer would not keep the input.
const char* UndefinedBehaviorOptions() asm("__ubsan_default_options");
const char* UndefinedBehaviorOptions() { return "abort_on_error=1:print_stacktrace=1"; }

// gRPC's threads outlive main, and so may what OpenSSL keeps for each of them. LLVM leaks a little
// of damaged bitcode.
const char* LeakSuppressions() asm("__lsan_default_suppressions");
const char* LeakSuppressions() { return "leak:libcrypto.so\nleak:llvm::BitcodeReader"; }
