/* Working out which files a process had mapped, for a core without NT_FILE. The kernel leaves that
 * note out when it would pass kernel.core_file_note_size_limit (fs/binfmt_elf.c).
 *
 * The auxiliary vector names the program, the dynamic loader lists the libraries, and the runtime
 * its assemblies. Each file's headers then say where its parts were mapped. What is found takes the
 * place of the note, so the files are checked against the core like any others. Private to the
 * core's own source files. */
#pragma once

#include "target/core.h"

/* The path as the note would have it, without links. It lasts as long as the source, and is NULL
 * when memory runs out. `*copy` stays NULL if the file cannot be read. */
const char *cp_recovery_find_file(struct cp_core *core, const char *path,
                                  struct cp_file_copy **copy);

/* Records that `size` bytes at `offset` in a file are mapped at `address`. */
void cp_recovery_add(struct cp_core *core, const char *path, uint64_t address, uint64_t offset,
                     uint64_t size);

/* Makes the source's regions anew from what was recorded. False if memory has run out. */
CP_CHECKED bool cp_recovery_apply(struct cp_core *core);
