/* Method bodies (ECMA-335 II.25.4) and the instructions in them. */
#pragma once

#include "format/metadata.h"
#include "format/pe.h"

enum {
    CP_IL_HEADER_MAX = 12 /* the bytes of a header that say anything */
};

struct cp_il_header {
    uint32_t size; /* the code follows it */
    uint32_t code_size, locals, max_stack;
    bool zeroes_locals, has_sections;
};

/* False if `bytes` start with neither a tiny nor a fat header. */
bool cp_il_header_decode(struct cp_span bytes, struct cp_il_header *header);

struct cp_il_body {
    struct cp_span code;     /* `data` is NULL if the method has no IL, or it is damaged */
    uint32_t locals;         /* a token of CP_TABLE_SIGNATURE, or 0 */
    struct cp_span sections; /* starts with its exception clauses; empty if it has none */
    uint32_t max_stack;
    bool zeroes_locals;
};

struct cp_il_body cp_il_body(const struct cp_pe *pe, const struct cp_metadata *metadata,
                             uint32_t method);

enum cp_il_clause_kind {
    CP_IL_CATCH = 0,
    CP_IL_FILTER = 1,
    CP_IL_FINALLY = 2,
    CP_IL_FAULT = 4,
};

struct cp_il_clause {
    uint32_t kind; /* enum cp_il_clause_kind, unless it is damaged */
    uint32_t try_offset, try_size, handler_offset, handler_size;
    uint32_t operand; /* the type that it catches, or the offset of its filter */
};

/* Inner clauses come before those around them. False past the last. */
bool cp_il_clause(struct cp_il_body body, uint32_t index, struct cp_il_clause *clause);

/* Whether the body has a section that holds no clauses, or is cut short. */
bool cp_il_clauses_are_damaged(struct cp_il_body body);

/* Passes over instructions up to the next that refers to a method or field, and gives its token.
 * 0 at the end of the code. */
uint32_t cp_il_next_member(struct cp_cursor *code);

bool cp_il_starts_instruction(struct cp_span code, uint32_t offset);

struct cp_il_step {
    enum {
        CP_IL_CONSTANT, /* any form of ldc.i4 */
        CP_IL_STORE_FIELD,
        CP_IL_FIELD_ADDRESS,
    } kind;
    uint32_t offset;
    uint32_t operand; /* the number, or the field's token */
};

/* Passes over instructions up to the next of those kinds. False at the end of the code. */
bool cp_il_next_step(struct cp_cursor *code, struct cp_il_step *step);
