#pragma once

#include "target/source_ops.h"

CP_CHECKED cp_status cp_core_copy_threads(struct cp_source *source, cp_os_threads *threads,
                                          struct clrpeek_error *error);
