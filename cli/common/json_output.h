/* The one JSON object that a command prints. Long lists are written a record at a time.
 * Every function that takes a value takes over the reference, and leaves a NULL value out. */
#pragma once

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* From here on, no call of jansson fails for want of memory; the command ends instead. */
void json_output_init(void);

/* Writes the members that every answer has. */
void answer_begin(bool complete, const char *const *warnings, size_t warning_count);
void answer_add(const char *name, json_t *value);
void answer_begin_list(const char *name);
void answer_add_item(json_t *value);
void answer_end_list(void);
void answer_end(void);

/* Adds each member of an object. */
void answer_add_members(json_t *object);

/* What is added between these two goes into a member of this name. */
void answer_begin_object(const char *name);
void answer_end_object(void);

/* An item that has the members of `object`, which is not empty, and then a long list of its own. */
void answer_begin_item_with_list(json_t *object, const char *name);
void answer_end_item_with_list(void);

void put(json_t *object, const char *name, json_t *value);

/* NULL for NULL. Invalid bytes become U+FFFD. */
json_t *text_value(const char *text);
json_t *address_value(uint64_t address);
json_t *number_value(uint64_t number);

/* NULL for zero, and for false. */
json_t *nonzero_value(uint64_t number);
json_t *nonzero_address_value(uint64_t address);
json_t *flag_value(bool flag);
