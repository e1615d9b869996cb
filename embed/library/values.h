/* Between the host's values and Mono's. All of it needs a scope. */
#pragma once

#include "library/threads.h"

/* Lies on the stack, where the collector sees `object`. */
struct cp_argument {
    union {
        int64_t integer;
        float single;
        double real;
    } number;
    MonoObject *volatile object;
};

/* Gives in `pointer` what mono_runtime_invoke takes for a parameter of this type. `position`, from
 * 1, is for messages. */
CP_CHECKED int cp_value_to_mono(const struct clrpeek_embed_value *value, MonoType *type,
                                size_t position, struct cp_argument *room, void **pointer,
                                struct clrpeek_error *error);

/* `object` is a method's result, which is boxed if `type` is a value type. */
CP_CHECKED int cp_value_from_mono(MonoObject *object, MonoType *type,
                                  struct clrpeek_embed_value *value, struct clrpeek_error *error);

/* UTF-8 that lasts for the scope. NULL if memory runs out. */
const char *cp_local_string(MonoString *string);
const char *cp_local_text(const char *text);
