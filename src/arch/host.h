/* The table of the CPU that this code is built for. A live target runs on the same one. */
#pragma once

#if defined(__x86_64__)
#include "arch/x86_64.h"
#define CP_HOST_CPU (&cp_cpu_x86_64)
#elif defined(__aarch64__)
#include "arch/arm64.h"
#define CP_HOST_CPU (&cp_cpu_arm64)
#else
#error "clrpeek can be built only for x86-64 and arm64"
#endif
