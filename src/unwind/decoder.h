/* Decoding x86-64 instructions, with capstone. */
#pragma once

#include <capstone/capstone.h>

#include "base/memory.h"

struct cp_decoder;

/* Loading capstone takes milliseconds, so put this off until it is needed. */
CP_CHECKED cp_status cp_decoder_open(struct cp_decoder **decoder, struct clrpeek_error *error);
void cp_decoder_close(struct cp_decoder *decoder);

/* Decodes the start of `code`, which lies at `address`, and advances both. The result lasts until
 * the next call, and is NULL if that is no instruction. */
const cs_insn *cp_decoder_next(struct cp_decoder *decoder, struct cp_span *code, uint64_t *address);

static inline bool cp_instruction_is(const cs_insn *instruction, x86_insn_group group)
{
    return memchr(instruction->detail->groups, group, instruction->detail->groups_count) != NULL;
}
