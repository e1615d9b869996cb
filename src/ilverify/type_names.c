#include "ilverify/types.h"
#include "symbols/spellings.h"

enum {
    NAME_LENGTH_MAX = 1000
};

static const char *const KEYWORDS[CP_ELEMENT_OBJECT + 1] = {
    [CP_ELEMENT_VOID] = "void",     [CP_ELEMENT_BOOLEAN] = "bool",
    [CP_ELEMENT_CHAR] = "char",     [CP_ELEMENT_I1] = "int8",
    [CP_ELEMENT_U1] = "uint8",      [CP_ELEMENT_I2] = "int16",
    [CP_ELEMENT_U2] = "uint16",     [CP_ELEMENT_I4] = "int32",
    [CP_ELEMENT_U4] = "uint32",     [CP_ELEMENT_I8] = "int64",
    [CP_ELEMENT_U8] = "uint64",     [CP_ELEMENT_R4] = "float32",
    [CP_ELEMENT_R8] = "float64",    [CP_ELEMENT_STRING] = "string",
    [CP_ELEMENT_I] = "native int",  [CP_ELEMENT_U] = "native uint",
    [CP_ELEMENT_OBJECT] = "object", [CP_ELEMENT_TYPEDBYREF] = "typedref",
};

static void spell(struct cp_text *text, const struct cp_il_type *type);

static void spell_parts(struct cp_text *text, const struct cp_il_type *type, uint32_t first,
                        const char *open, const char *close)
{
    cp_text_append(text, open);
    for (uint32_t i = first; i < type->parts.count; i++) {
        if (text->failed || text->length > NAME_LENGTH_MAX) {
            cp_text_append(text, "...");
            break;
        }
        cp_text_append(text, i > first ? ", " : "");
        spell(text, type->parts.items[i]);
    }
    cp_text_append(text, close);
}

static void spell(struct cp_text *text, const struct cp_il_type *type)
{
    switch (type->element) {
    case CP_ELEMENT_CLASS:
    case CP_ELEMENT_VALUETYPE:
        cp_spell_mono_class(text, type->definition.metadata, type->definition.token);
        if (type->parts.count)
            spell_parts(text, type, 0, "<", ">");
        break;
    case CP_ELEMENT_VAR:
    case CP_ELEMENT_MVAR:
        cp_text_printf(text, "%s%u", type->element == CP_ELEMENT_VAR ? "!" : "!!", type->number);
        break;
    case CP_ELEMENT_PTR:
    case CP_ELEMENT_BYREF:
        spell_parts(text, type, 0, "", type->element == CP_ELEMENT_PTR ? "*" : "&");
        break;
    case CP_ELEMENT_SZARRAY:
    case CP_ELEMENT_ARRAY:
        spell_parts(text, type, 0, "", type->number == 1 ? "[..." : "[");
        for (uint32_t i = 1; i < type->number; i++)
            cp_text_append(text, ",");
        cp_text_append(text, "]");
        break;
    case CP_ELEMENT_FNPTR:
        cp_text_append(text, type->number & CP_CALL_HAS_THIS ? "method instance " : "method ");
        spell(text, cp_il_inner(type));
        spell_parts(text, type, 1, " *(", ")");
        break;
    case CP_ELEMENT_SENTINEL:
        spell_parts(text, type, 0, "<", ">");
        break;
    default:
        cp_text_append(text, type->traits ? type->name : KEYWORDS[type->element]);
    }
}

const char *cp_il_type_name(struct cp_il_worker *worker, struct cp_il_type *type)
{
    if (!type->name) {
        struct cp_text text = {0};
        spell(&text, type);
        const char *kept = cp_text_keep(&text, &worker->texts);
        size_t length = text.length;
        cp_text_deinit(&text);
        cp_il_spend(worker, length);
        type->name = kept ? kept : "?";
    }
    return type->name;
}
