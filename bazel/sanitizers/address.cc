// The options of AddressSanitizer. They are built in, as tests give programs a bare environment.

const char* Options() asm("__asan_default_options");
const char* Options() {
  // The prebuilt protobuf grows a repeated field without moving the poison that its headers laid.
  return "detect_container_overflow=0:exitcode=66";
}
