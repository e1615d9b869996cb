/* Signatures (ECMA-335 II.23.2), decoded into trees. CoreCLR's own extensions, which name a type
 * by its address in the target, are understood too. */
#pragma once

#include "base/arena.h"
#include "base/cursor.h"
#include "base/error.h"

enum {
    CP_SIGNATURE_MAX_DEPTH = 64
};

enum cp_element_type {
    CP_ELEMENT_VOID = 0x01,
    CP_ELEMENT_BOOLEAN = 0x02,
    CP_ELEMENT_CHAR = 0x03,
    CP_ELEMENT_I1 = 0x04,
    CP_ELEMENT_U1 = 0x05,
    CP_ELEMENT_I2 = 0x06,
    CP_ELEMENT_U2 = 0x07,
    CP_ELEMENT_I4 = 0x08,
    CP_ELEMENT_U4 = 0x09,
    CP_ELEMENT_I8 = 0x0a,
    CP_ELEMENT_U8 = 0x0b,
    CP_ELEMENT_R4 = 0x0c,
    CP_ELEMENT_R8 = 0x0d,
    CP_ELEMENT_STRING = 0x0e,
    CP_ELEMENT_PTR = 0x0f,
    CP_ELEMENT_BYREF = 0x10,
    CP_ELEMENT_VALUETYPE = 0x11,
    CP_ELEMENT_CLASS = 0x12,
    CP_ELEMENT_VAR = 0x13,
    CP_ELEMENT_ARRAY = 0x14,
    CP_ELEMENT_GENERICINST = 0x15,
    CP_ELEMENT_TYPEDBYREF = 0x16,
    CP_ELEMENT_I = 0x18,
    CP_ELEMENT_U = 0x19,
    CP_ELEMENT_FNPTR = 0x1b,
    CP_ELEMENT_OBJECT = 0x1c,
    CP_ELEMENT_SZARRAY = 0x1d,
    CP_ELEMENT_MVAR = 0x1e,
    CP_ELEMENT_CMOD_REQD = 0x1f,
    CP_ELEMENT_CMOD_OPT = 0x20,
    CP_ELEMENT_INTERNAL = 0x21,
    CP_ELEMENT_CMOD_INTERNAL = 0x22,
    CP_ELEMENT_SENTINEL = 0x41,
    CP_ELEMENT_PINNED = 0x45,
};

enum cp_convention {
    CP_CONVENTION_MANAGED = 0x0,
    CP_CONVENTION_CDECL = 0x1,
    CP_CONVENTION_STDCALL = 0x2,
    CP_CONVENTION_THISCALL = 0x3,
    CP_CONVENTION_FASTCALL = 0x4,
    CP_CONVENTION_VARARG = 0x5,
    CP_CONVENTION_UNMANAGED = 0x9,
};

/* Custom modifiers are set aside, so `element` is never one of them. */
struct cp_sig_type {
    enum cp_element_type element;
    bool pinned;
    uint32_t token;  /* CLASS and VALUETYPE */
    uint32_t number; /* VAR and MVAR: the index. ARRAY: the rank */
    uint64_t handle; /* INTERNAL */
    /* PTR, BYREF and arrays: the element. GENERICINST: the generic type. */
    const struct cp_sig_type *inner;
    const struct cp_sig_type *arguments; /* GENERICINST */
    uint32_t argument_count;
    const struct cp_sig_method *method; /* FNPTR */
    struct cp_span modifiers;           /* for cp_sig_next_modifier */
};

struct cp_sig_method {
    uint8_t convention; /* enum cp_convention: the low four bits of the first byte */
    bool has_this, explicit_this;
    bool has_instantiation_argument; /* CoreCLR's stubs only */
    uint32_t generic_count;
    struct cp_sig_type result;
    const struct cp_sig_type *parameters;
    uint32_t parameter_count;
    uint32_t fixed_count; /* those before a vararg sentinel */
};

struct cp_sig_locals {
    const struct cp_sig_type *types;
    uint32_t count;
};

/* Trees live in `arena`, and take memory in proportion to the blob. */
CP_CHECKED cp_status cp_sig_decode_method(struct cp_span blob, struct cp_arena *arena,
                                          struct cp_sig_method *method);
CP_CHECKED cp_status cp_sig_decode_field(struct cp_span blob, struct cp_arena *arena,
                                         struct cp_sig_type *type);
CP_CHECKED cp_status cp_sig_decode_type(struct cp_span blob, struct cp_arena *arena,
                                        struct cp_sig_type *type);
CP_CHECKED cp_status cp_sig_decode_locals(struct cp_span blob, struct cp_arena *arena,
                                          struct cp_sig_locals *locals);
/* The generic arguments of a MethodSpec. */
CP_CHECKED cp_status cp_sig_decode_instantiation(struct cp_span blob, struct cp_arena *arena,
                                                 struct cp_sig_locals *arguments);

/* Takes the first custom modifier off `modifiers`, and gives its type's token; 0 at the end. */
uint32_t cp_sig_next_modifier(struct cp_span *modifiers, bool *required);

/* The class or value type that a TypeSpec's blob names or instantiates, else 0. */
uint32_t cp_sig_named_type(struct cp_span blob);
