#include "unwind/decoder.h"

#include <dlfcn.h>

#define QUOTE(word) #word
#define LIBRARY(major) "libcapstone.so." QUOTE(major)

struct cp_decoder {
    csh handle;
    cs_insn *instruction;
    __typeof__(cs_disasm_iter) *next;
    __typeof__(cs_free) *free;
    __typeof__(cs_close) *close;
};

cp_status cp_decoder_open(struct cp_decoder **decoder, struct clrpeek_error *error)
{
    void *library = dlopen(LIBRARY(CS_API_MAJOR), RTLD_LAZY | RTLD_NODELETE);
    if (!library)
        return cp_fail(
            error, CLRPEEK_UNSUPPORTED,
            "Mono and musl targets need the capstone library; install it (libcapstone%d on "
            "Debian and Ubuntu): %s",
            CS_API_MAJOR, dlerror());
    __typeof__(cs_open) *open = dlsym(library, "cs_open");
    __typeof__(cs_option) *set_option = dlsym(library, "cs_option");
    __typeof__(cs_malloc) *allocate = dlsym(library, "cs_malloc");
    struct cp_decoder made = {.next = dlsym(library, "cs_disasm_iter"),
                              .free = dlsym(library, "cs_free"),
                              .close = dlsym(library, "cs_close")};
    dlclose(library);
    if (open(CS_ARCH_X86, CS_MODE_64, &made.handle) != CS_ERR_OK)
        return cp_fail(error, CLRPEEK_UNSUPPORTED, "the installed capstone cannot decode x86-64");

    set_option(made.handle, CS_OPT_DETAIL, CS_OPT_ON);
    *decoder = malloc(sizeof(**decoder));
    made.instruction = *decoder ? allocate(made.handle) : NULL;
    if (!made.instruction) {
        made.close(&made.handle);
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
    decoder->free(decoder->instruction, 1);
    decoder->close(&decoder->handle);
    free(decoder);
}

const cs_insn *cp_decoder_next(struct cp_decoder *decoder, struct cp_span *code, uint64_t *address)
{
    bool decoded =
        decoder->next(decoder->handle, &code->data, &code->size, address, decoder->instruction);
    return decoded ? decoder->instruction : NULL;
}
