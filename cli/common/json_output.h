/* The one JSON object that a command prints, and the values in it. Between its beginning and its
 * end, members are added with the cp_json functions of print/print.h. */
#pragma once

#include <clrpeek/common.h>

#include "print/print.h"

enum {
    ANSWER_SCHEMA = 1
};

/* From here on, no call of jansson fails for want of memory; the command ends instead. */
void json_output_init(void);

/* Writes the members that every answer has. */
void answer_begin(struct cp_sink *out, bool complete,
                  const struct clrpeek_diagnostic *const *diagnostics, size_t count);
void answer_end(struct cp_sink *out);

/* The two halves of answer_begin(), for an answer that is printed before its outcome is known. */
void answer_open(struct cp_sink *out);
void answer_add_outcome(struct cp_sink *out, bool complete,
                        const struct clrpeek_diagnostic *const *diagnostics, size_t count);

json_t *diagnostic_value(const struct clrpeek_diagnostic *diagnostic);

/* Takes over the reference, and leaves a NULL value out. */
void put(json_t *object, const char *name, json_t *value);

/* NULL for NULL. Invalid bytes become U+FFFD. */
json_t *text_value(const char *text);
json_t *address_value(uint64_t address);
json_t *number_value(uint64_t number);

/* NULL for zero, and for false. */
json_t *nonzero_value(uint64_t number);
json_t *nonzero_address_value(uint64_t address);
json_t *flag_value(bool flag);
