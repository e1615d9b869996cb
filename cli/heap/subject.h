/* The ADDRESS|TYPE|STATIC operand. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define NO_SUBCLASSES_OPTION                                                                       \
    {                                                                                              \
        "no-subclasses", NULL, "take only the type itself, and not those that derive from it", 0   \
    }

struct subject {
    const char *type; /* NULL for an address */
    uint64_t address;
};

/* A word that starts with a digit is an address, in hexadecimal with or without 0x. If it is not a
 * valid one, this says so and gives false. */
bool subject_parse(const char *word, struct subject *subject);
