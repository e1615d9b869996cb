/* deps.json, in which the .NET SDK lists the libraries of a program and says which of them are its
 * own projects (documentation/specs/runtime-configuration-file.md in dotnet/sdk). A single-file
 * program carries it inside (src/native/corehost/bundle/header.h in dotnet/runtime). */
#pragma once

#include <clrpeek/common.h>

#include "base/cursor.h"
#include "base/error.h"

/* `name` is an assembly's, without a folder or ".dll", and lasts only for the call. */
typedef void cp_deps_visitor(void *context, struct cp_span name, enum clrpeek_origin origin);

/* Passes over the libraries whose type tells nothing, such as a plain reference to a file. */
CP_CHECKED cp_status cp_deps_visit(struct cp_span json, cp_deps_visitor *visit, void *context,
                                   struct clrpeek_error *error);

enum {
    CP_BUNDLE_HEADER_MAX = 256
};

/* Where in a host's file the bundle's header is, from its data segment. 0 if it has no bundle. */
uint64_t cp_bundle_find_header(struct cp_span data);

/* Where in that file deps.json is. False if the bundle has none. */
bool cp_bundle_find_deps(struct cp_span header, uint64_t *offset, uint64_t *size);
