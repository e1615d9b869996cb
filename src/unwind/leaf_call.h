/* Finding the call that led to a leaf function, when the register with its return address is lost.
 *
 * The kernel tells only the pc and sp of a thread that sleeps. musl, and glibc from 2.41, make most
 * system calls in a leaf, whose return address is on no stack if the CPU has a link register. But
 * the leaf's caller has saved its own. That one follows a call, which names the caller, and in the
 * caller's code is the call of the leaf. */
#pragma once

#include "arch/cpu.h"

/* The address after the one call of the leaf that has `pc`, in the function that returns to
 * `outer_return`. 0 if there is none, or more than one. Instructions must have one size. */
uint64_t cp_leaf_call_find(const struct cp_cpu *cpu, struct cp_memory *memory, uint64_t pc,
                           uint64_t outer_return);
