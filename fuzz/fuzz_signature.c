/* Any bytes as each kind of signature, spelt if they decode. */
#include "symbols/csharp_names.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct cp_span blob = {data, size};
    CP_CLEANUP(cp_arena_deinit) struct cp_arena arena = {0};
    CP_AUTO_TEXT struct cp_text text = {0};
    struct cp_name_scope scope = {0};

    struct cp_sig_method method;
    if (!cp_sig_decode_method(blob, &arena, &method))
        cp_name_parameters(&text, &scope, &method);
    struct cp_sig_type type;
    if (!cp_sig_decode_field(blob, &arena, &type))
        cp_name_sig_type(&text, &scope, &type);
    if (!cp_sig_decode_type(blob, &arena, &type))
        cp_name_sig_type(&text, &scope, &type);
    struct cp_sig_locals locals;
    if (!cp_sig_decode_locals(blob, &arena, &locals) && locals.count)
        cp_name_sig_type(&text, &scope, &locals.types[locals.count - 1]);
    cp_sig_named_type(blob);
    return 0;
}
