#include "unwind/x86_64_decoder.h"

#include "base/allocation.h"
#include "unwind/capstone.h"

struct cp_decoder {
    struct cp_capstone capstone;
    csh handle;
    cs_insn *instruction;
};

cp_status cp_decoder_open(struct cp_decoder **decoder, struct clrpeek_error *error)
{
    CP_WATCH_FOR_ENOMEM();
    struct cp_decoder made = {0};
    cp_status status = cp_capstone_bind(&made.capstone, error);
    if (status != CLRPEEK_OK)
        return status;
    if (made.capstone.open(CS_ARCH_X86, CS_MODE_64, &made.handle) != CS_ERR_OK)
        return cp_fail(error, CLRPEEK_UNSUPPORTED, "the installed capstone cannot decode x86-64");

    made.capstone.set_option(made.handle, CS_OPT_DETAIL, CS_OPT_ON);
    *decoder = malloc(sizeof(**decoder));
    made.instruction = *decoder ? made.capstone.allocate(made.handle) : NULL;
    if (!made.instruction) {
        made.capstone.close(&made.handle);
        free(*decoder);
        *decoder = NULL;
        return cp_fail_no_memory(error);
    }
    **decoder = made;
    return CLRPEEK_OK;
}

void cp_decoder_close(struct cp_decoder *decoder)
{
    if (!decoder)
        return;
    decoder->capstone.free(decoder->instruction, 1);
    decoder->capstone.close(&decoder->handle);
    free(decoder);
}

const cs_insn *cp_decoder_next(struct cp_decoder *decoder, struct cp_span *code, uint64_t *address)
{
    bool decoded = decoder->capstone.next(decoder->handle, &code->data, &code->size, address,
                                          decoder->instruction);
    return decoded ? decoder->instruction : NULL;
}
