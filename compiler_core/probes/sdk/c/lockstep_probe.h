/* Lets a native compiler report its stages to Lockstep, which can then name the one that varies.
 *
 * Copy this header into the compiler, and call LockstepStage after each pass:
 *
 *     if (LockstepActive()) LockstepStage("inline", function->name, text, strlen(text));
 *
 * The header is C99 and C++, for GCC and clang on Linux. There is nothing to link, except -ldl
 * before glibc 2.34, but the compiler has to be linked dynamically. Outside a check, the functions
 * do nothing. Any thread may call them. docs/adding-a-compiler.md has an example. */

#ifndef LOCKSTEP_PROBE_H
#define LOCKSTEP_PROBE_H

/* NOLINTBEGIN(modernize-*) */

#include <dlfcn.h>
#include <stddef.h>

/* A Lockstep that supports another version reports a gap, and records no stages. */
#define LOCKSTEP_PROBE_API 1

/* Private: what Lockstep provides inside a check. */
struct LockstepProbeCalls {
  void (*begin_stage)(const char* name);
  void (*stage)(const char* name, const char* function, const char* ir, size_t size);
};

/* Private: the calls, which are null outside a check. Each source file looks them up once. */
static inline const struct LockstepProbeCalls* LockstepCalls(void) {
  static const struct LockstepProbeCalls kNone = {NULL, NULL};
  static const struct LockstepProbeCalls* known;
  const struct LockstepProbeCalls* calls = __atomic_load_n(&known, __ATOMIC_ACQUIRE);
  if (calls == NULL) {
    const struct LockstepProbeCalls* (*entry)(int api) = NULL;
    /* A null handle is RTLD_DEFAULT, which <dlfcn.h> may define only with _GNU_SOURCE. */
    void* symbol = dlsym(NULL, "LockstepConnectProbe");
    if (symbol == NULL) dlerror(); /* Clears the error, which is not the compiler's. */
    __builtin_memcpy(&entry, &symbol, sizeof entry);
    calls = entry != NULL ? entry(LOCKSTEP_PROBE_API) : NULL;
    if (calls == NULL) calls = &kNone;
    __atomic_store_n(&known, calls, __ATOMIC_RELEASE);
  }
  return calls;
}

/* Whether stages are being recorded. If not, the compiler need not print its IR. */
static inline int LockstepActive(void) { return LockstepCalls()->stage != NULL; }

/* Optional: names the stage that starts now. It is blamed if the process ends before the next call
 * of LockstepStage. */
static inline void LockstepBeginStage(const char* name) {
  if (LockstepActive()) LockstepCalls()->begin_stage(name);
}

/* The stage `name` has ended, and left `function` with this IR, which is `size` bytes of text.
 * `function` is "" for a whole module. The text must not hold addresses or temporary names. */
static inline void LockstepStage(const char* name, const char* function, const char* ir,
                                 size_t size) {
  if (LockstepActive()) LockstepCalls()->stage(name, function, ir, size);
}

/* NOLINTEND(modernize-*) */

#endif /* LOCKSTEP_PROBE_H */
