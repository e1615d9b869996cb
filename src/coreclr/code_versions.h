/* The runtime's records of the versions of a method, as in vm/codeversion.h. Each ReJIT request
 * makes a version of its IL, and each compilation after the first makes a version of its code,
 * which names the IL that it came from. The file's IL and the first code have no record. */
#pragma once

#include "coreclr/methods.h"

/* Of one method. */
enum {
    CLR_VERSION_MAX = 64 * 1024
};

/* The entry for a method in one of a module's SHashes that go by token, or 0. */
uint64_t cp_clr_token_entry(struct cp_layout_reader *reader, uint64_t module,
                            enum cp_clr_item table, enum cp_clr_item entry_size, uint32_t token);

/* The head of a method's list of ILCodeVersionNodes, or 0. */
uint64_t cp_clr_il_versions(struct cp_layout_reader *reader, uint64_t module, uint32_t token);

/* The head of a method's list of NativeCodeVersionNodes, or 0. */
uint64_t cp_clr_native_versions(struct cp_layout_reader *reader, uint64_t method);

/* What the method's own slot says that its code is. 0 if it has none, or none since an edit. */
uint64_t cp_clr_current_code(struct cp_layout_reader *reader, const struct cp_clr_method *method);
