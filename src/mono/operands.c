#include "mono/operands.h"

#include <capstone/capstone.h>
#include <dlfcn.h>

#define QUOTE(word) #word
#define LIBRARY(major) "libcapstone.so." QUOTE(major)

enum {
    CODE_MAX = 8192,
    FUNCTION_MAX = 256, /* in one search */
};

struct cp_mono_decoder {
    csh handle;
    cs_insn *instruction;
    __typeof__(cs_disasm_iter) *next;
    __typeof__(cs_free) *free;
    __typeof__(cs_close) *close;
};

cp_status cp_mono_decoder_open(struct cp_mono_decoder **decoder, struct clrpeek_error *error)
{
    void *library = dlopen(LIBRARY(CS_API_MAJOR), RTLD_LAZY | RTLD_NODELETE);
    if (!library)
        return cp_fail(error, CLRPEEK_UNSUPPORTED,
                       "reading Mono needs the capstone library; install it (libcapstone%d on "
                       "Debian and Ubuntu): %s",
                       CS_API_MAJOR, dlerror());
    __typeof__(cs_open) *open = dlsym(library, "cs_open");
    __typeof__(cs_option) *set_option = dlsym(library, "cs_option");
    __typeof__(cs_malloc) *allocate = dlsym(library, "cs_malloc");
    struct cp_mono_decoder made = {.next = dlsym(library, "cs_disasm_iter"),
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

void cp_mono_decoder_close(struct cp_mono_decoder *decoder)
{
    if (!decoder)
        return;
    decoder->free(decoder->instruction, 1);
    decoder->close(&decoder->handle);
    free(decoder);
}

/* The functions of one search, in the order in which they were met. */
struct queue {
    struct function {
        uint64_t start, size; /* the size is 0 if unknown */
        unsigned depth;
    } items[FUNCTION_MAX];
    size_t count;
};

static void enqueue(struct queue *queue, uint64_t start, unsigned depth)
{
    for (size_t i = 0; i < queue->count; i++) {
        if (queue->items[i].start == start)
            return;
    }
    if (queue->count < FUNCTION_MAX)
        queue->items[queue->count++] = (struct function){start, 0, depth};
}

static bool has_group(const cs_insn *instruction, uint8_t group)
{
    return memchr(instruction->detail->groups, group, instruction->detail->groups_count) != NULL;
}

/* Position-independent code refers to data relative to RIP, and other code by plain numbers. */
static uint64_t address_of(const cs_insn *instruction, const cs_x86_op *operand)
{
    if (operand->type == X86_OP_IMM)
        return (uint64_t)operand->imm;
    if (operand->type != X86_OP_MEM)
        return 0;
    uint64_t next = instruction->address + instruction->size;
    return (uint64_t)operand->mem.disp + (operand->mem.base == X86_REG_RIP ? next : 0);
}

static uint64_t test_operands(const struct cp_mono_operand_search *search,
                              const cs_insn *instruction)
{
    const cs_x86 *x86 = &instruction->detail->x86;
    for (size_t i = 0; i < x86->op_count; i++) {
        uint64_t address = address_of(instruction, &x86->operands[i]);
        if ((!search->width || search->width == x86->operands[i].size) &&
            cp_range_contains(search->image, address) && search->test(search->context, address))
            return address;
    }
    return 0;
}

static uint64_t search_function(struct cp_mono_decoder *decoder,
                                const struct cp_mono_operand_search *search,
                                struct function function, struct queue *queue)
{
    uint8_t buffer[CODE_MAX];
    struct cp_reader reader = cp_reader_over(search->memory);
    struct cp_span code = cp_read_some(&reader, function.start, buffer,
                                       function.size ? cp_min(function.size, CODE_MAX) : CODE_MAX);
    struct cp_range inside = {function.start, function.start + code.size};
    /* Code of unknown size ends at the first return or jump that no branch leads past. */
    uint64_t reach = function.start + function.size;
    cs_insn *instruction = decoder->instruction;

    for (uint64_t address = function.start;
         decoder->next(decoder->handle, &code.data, &code.size, &address, instruction);) {
        const cs_x86_op *first = &instruction->detail->x86.operands[0];
        bool jumps = has_group(instruction, X86_GRP_JUMP);
        if ((jumps || has_group(instruction, X86_GRP_CALL)) && first->type == X86_OP_IMM) {
            uint64_t target = (uint64_t)first->imm;
            if (jumps && cp_range_contains(inside, target))
                reach = cp_max(reach, target);
            else if (function.depth && cp_range_contains(search->image, target))
                enqueue(queue, target, function.depth - 1);
        } else {
            uint64_t found = test_operands(search, instruction);
            if (found)
                return found;
        }
        if (address > reach && (instruction->id == X86_INS_RET || instruction->id == X86_INS_JMP))
            break;
    }
    return 0;
}

uint64_t cp_mono_find_operand(struct cp_mono_decoder *decoder,
                              const struct cp_mono_operand_search *search, struct cp_range function,
                              unsigned depth)
{
    struct queue queue = {{{function.start, function.end - function.start, depth}}, 1};
    uint64_t found = 0;
    for (size_t i = 0; i < queue.count && !found; i++)
        found = search_function(decoder, search, queue.items[i], &queue);
    return found;
}
