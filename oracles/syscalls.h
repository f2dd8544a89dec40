/* syscalls: every call seen is in the baseline, and each family is within its budget. */
#pragma once

#include "model/syscalls.h"
#include "oracles/verdict.h"

Verdict judge_syscall_capture(const Baseline *baseline, const SyscallCapture *capture);
