/* The records of an ahead-of-time image. The runtime makes a MonoJitInfo for such a method only
 * when it has to unwind it, so they are decoded here. Failure latches in the reader. */
#pragma once

#include "mono/unwind/code.h"

/* The variable-length integers that an image's blob is made of. */
struct cp_mono_aot_stream {
    struct cp_layout_reader *reader;
    uint64_t at;
};

uint32_t cp_mono_aot_next(struct cp_mono_aot_stream *stream);

/* Reads the record of a method whose code starts at `start`. `module` is a MonoAotModule. Code that
 * LLVM compiled has no unwind program. On some CPUs the record has no size, and the range is then
 * empty; such a method reaches to the next. */
struct cp_mono_code cp_mono_aot_read(struct cp_layout_reader *reader, uint64_t module,
                                     uint32_t index, uint64_t start);

/* Where shared code keeps its generic context at `offset`. False if nowhere. */
bool cp_mono_aot_context(struct cp_layout_reader *reader, const struct cp_mono_code *code,
                         uint32_t offset, struct cp_mono_location *location);
