/* Decoding x86-64 instructions, with capstone. */
#pragma once

#include <capstone/capstone.h>

#include "unwind/decoder.h"

/* Decodes the start of `code`, which lies at `address`, and advances both. The result lasts until
 * the next call, and is NULL if that is no instruction. */
const cs_insn *cp_decoder_next(struct cp_decoder *decoder, struct cp_span *code, uint64_t *address);

static inline bool cp_instruction_is(const cs_insn *instruction, x86_insn_group group)
{
    return memchr(instruction->detail->groups, group, instruction->detail->groups_count) != NULL;
}
