/* Finding the frames of Mono and .NET stack traces in text. A frame is known by its punctuation
 * alone, so it may stand anywhere in a line, and its words may be in any language. */
#pragma once

#include "symbols/generated_name.h"

enum {
    CP_FRAME_TEXT_MAX = 8192
};

#define CP_NO_METHOD_INDEX UINT32_MAX

enum cp_frame_form {
    CP_FRAME_MONO_IL,     /* T.M (int i) [0x1c] in <MVID>:0 */
    CP_FRAME_MONO_NATIVE, /* T.M (int i) <0x7f00 + 0x3d> 57 in <MVID#AOTID>:0 */
    CP_FRAME_DOTNET,      /* T.M(Int32 i) in Shop.dll:token 0x6000001+0x1c */
};

/* The parts point into the text. One that is absent is empty. */
struct cp_frame_text {
    enum cp_frame_form form;
    struct cp_name_part whole;      /* from the name to the end of the location */
    struct cp_name_part name;       /* of the type and the method */
    struct cp_name_part parameters; /* without the parentheses */
    struct cp_name_part member;     /* of an iterator on .NET: the MoveNext of `M()+MoveNext()` */
    struct cp_name_part location;   /* what a file and line replace */
    struct cp_name_part mvid, aotid, module;
    uint32_t token, offset, method_index;
};

/* Finds the first frame in `rest`, and moves `rest` past it. Mono's wrappers have no source, and
 * are passed over. */
bool cp_frame_text_next(struct cp_name_part *rest, struct cp_frame_text *frame);
