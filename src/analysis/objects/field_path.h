/* Reading one path of fields, such as `Key.Length`, from very many objects.
 *
 * Which field a step means depends on the type that it meets, so each step remembers that for each
 * type. The objects are read through a window, and the value at the end as `show` reads it. */
#pragma once

#include <clrpeek/objects.h>

#include "analysis/objects/path_steps.h"
#include "runtime/heap.h"
#include "runtime/objects.h"

struct cp_field_path {
    cp_path_steps steps;
    struct cp_window window;
    struct cp_arena arena;
    struct clrpeek_value plain; /* a value that needs no memory of its own */
};

/* For a zeroed path, which the caller deinitialises even after a failure. */
CP_CHECKED cp_status cp_field_path_init(struct cp_field_path *path, struct cp_runtime *runtime,
                                        const char *text, struct clrpeek_error *error);

void cp_field_path_deinit(struct cp_field_path *path);

/* The value lies in the path or in the runtime's arena. */
CP_CHECKED cp_status cp_field_path_read(struct cp_field_path *path, struct cp_heap *heap,
                                        uint64_t object, struct clrpeek_field *field,
                                        struct clrpeek_error *error);

/* The names by which a path can go on from an instance of a type. */
CP_CHECKED cp_status cp_fields_list(struct cp_runtime *runtime, uint64_t type,
                                    struct clrpeek_field_names *names, struct clrpeek_error *error);
