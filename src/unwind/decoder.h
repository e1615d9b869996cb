/* A disassembler, for a CPU whose operands take more than a few masks to find. */
#pragma once

#include "base/memory.h"

struct cp_decoder;

/* Loading capstone takes milliseconds, so put this off until it is needed. */
CP_CHECKED cp_status cp_decoder_open(struct cp_decoder **decoder, struct clrpeek_error *error);
void cp_decoder_close(struct cp_decoder *decoder);
