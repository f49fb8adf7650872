#pragma once

// Shows the machine of Control::Machine in place of the real one: its number of CPUs, its memory,
// its inode numbers and its user's id. processor.h changes the model of the CPU.

#include <sys/stat.h>
#include <sys/sysinfo.h>

#include <cstdint>
#include <span>

#include "compiler_core/run/preload/hook.h"

namespace lockstep::engine::preload {

// Opens the run's version of a file such as /proc/meminfo. Returns -1 if the run has none.
int OpenMachineFile(const char* path, bool close_on_exec);

// The inode number to show for a file. `at` and `path` name the file as for fstatat.
uint64_t ShownInode(uint64_t inode, int at, const char* path);

// These turn the ids of the user and the group into those to show, and back.
uid_t ShownUser(uid_t real);
gid_t ShownGroup(gid_t real);
uid_t RealUser(uid_t shown);
gid_t RealGroup(gid_t shown);

// These change the kernel's answers to sched_getaffinity and sysinfo. A `count` of zero leaves the
// CPUs as they are.
void ShowCpus(std::span<uint8_t> mask, uint32_t count = Shared().machine.cpus);
void ShowMemory(struct sysinfo& info);

}  // namespace lockstep::engine::preload
