/* Writing an ELF core of a live process. It knows nothing of any runtime.
 *
 * What is done before the stop only saves time in it: the core is the same with or without. */
#pragma once

#include <clrpeek/dump.h>

#include "target/dump/plan.h"
#include "target/snapshot.h"

struct cp_dump;

/* Opens the draft. Close `*dump` even after a failure. `whole_modules` is as in each content. */
CP_CHECKED cp_status cp_dump_open(struct cp_source *source, const char *path, bool whole_modules,
                                  struct cp_dump **dump, struct clrpeek_error *error);

const char *cp_dump_path(const struct cp_dump *dump);

/* While the process runs: opens its files, and finds its pages. With `copies`, it also copies them,
 * or those that are new or have changed since the last call, and gives their size in `*changed`.
 * The source's regions and the content's mappings are read afresh. */
CP_CHECKED cp_status cp_dump_run_ahead(struct cp_dump *dump, struct cp_dump_content *content,
                                       const struct cp_watch *watch, bool copies, uint64_t *changed,
                                       struct clrpeek_error *error);

/* Fills in the content's lists, in the pause. It must leave the source's regions as they are. */
typedef cp_status cp_dump_chooser(void *context, struct cp_dump_content *content,
                                  struct clrpeek_error *error);

/* Call it once. The snapshot holds its target, and is resumed once the memory is copied. The
 * source's regions are refreshed. Memory that cannot be read is noted as a gap. */
CP_CHECKED cp_status cp_dump_write(struct cp_dump *dump, struct cp_snapshot *snapshot,
                                   struct cp_dump_content *content, cp_dump_chooser *choose,
                                   void *context, struct clrpeek_dump *result,
                                   struct clrpeek_error *error);

/* Accepts NULL. */
void cp_dump_close(struct cp_dump *dump);
