#include "symbols/primitives.h"

static const struct cp_primitive PRIMITIVES[] = {
    {CP_ELEMENT_VOID, 0, "Void", "void", "void"},
    {CP_ELEMENT_BOOLEAN, 1, "Boolean", "bool", "bool"},
    {CP_ELEMENT_CHAR, 2, "Char", "char", "char"},
    {CP_ELEMENT_I1, 1, "SByte", "sbyte", "sbyte"},
    {CP_ELEMENT_U1, 1, "Byte", "byte", "byte"},
    {CP_ELEMENT_I2, 2, "Int16", "short", "int16"},
    {CP_ELEMENT_U2, 2, "UInt16", "ushort", "uint16"},
    {CP_ELEMENT_I4, 4, "Int32", "int", "int"},
    {CP_ELEMENT_U4, 4, "UInt32", "uint", "uint"},
    {CP_ELEMENT_I8, 8, "Int64", "long", "long"},
    {CP_ELEMENT_U8, 8, "UInt64", "ulong", "ulong"},
    {CP_ELEMENT_R4, 4, "Single", "float", "single"},
    {CP_ELEMENT_R8, 8, "Double", "double", "double"},
    {CP_ELEMENT_STRING, 8, "String", "string", "string"},
    {CP_ELEMENT_TYPEDBYREF, 0, "TypedReference", "System.TypedReference", "typedbyref"},
    {CP_ELEMENT_I, 8, "IntPtr", "nint", "intptr"},
    {CP_ELEMENT_U, 8, "UIntPtr", "nuint", "uintptr"},
    {CP_ELEMENT_OBJECT, 8, "Object", "object", "object"},
    {CP_ELEMENT_VALUETYPE, 0, "Decimal", "decimal", "System.Decimal"},
};

const struct cp_primitive *cp_primitive_of(enum cp_element_type element)
{
    for (size_t i = 0; i < CP_COUNT_OF(PRIMITIVES) && element != CP_ELEMENT_VALUETYPE; i++) {
        if (PRIMITIVES[i].element == element)
            return &PRIMITIVES[i];
    }
    return NULL;
}

const struct cp_primitive *cp_primitive_of_class(const char *system_name)
{
    for (size_t i = 0; i < CP_COUNT_OF(PRIMITIVES); i++) {
        if (strcmp(PRIMITIVES[i].system_name, system_name) == 0)
            return &PRIMITIVES[i];
    }
    return NULL;
}

const struct cp_primitive *cp_primitive_of_keyword(const char *csharp_or_mono)
{
    for (size_t i = 0; i < CP_COUNT_OF(PRIMITIVES); i++) {
        if (strcmp(PRIMITIVES[i].csharp, csharp_or_mono) == 0 ||
            strcmp(PRIMITIVES[i].mono, csharp_or_mono) == 0)
            return &PRIMITIVES[i];
    }
    return NULL;
}
