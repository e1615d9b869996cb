#include "coreclr/managed_strings.h"

#include "base/text.h"
#include "coreclr/types.h"

const char *cp_clr_string_read(struct cp_clr *clr, struct cp_layout_reader *reader, uint64_t object,
                               uint32_t limit)
{
    if (!object)
        return NULL;
    if (cp_clr_object_type(reader, object) != clr_global(reader, CLR_StringMethodTable))
        layout_reject(reader, object);

    uint64_t length = layout_read(reader, object, CLR_String_m_StringLength);
    size_t size = cp_min(length, limit) * sizeof(uint16_t);
    CP_AUTO_FREE uint8_t *units = cp_allocated(malloc(size + 1));
    if (!units)
        return NULL;
    cp_read_bytes(&reader->bytes, layout_address(reader, object, CLR_String_m_FirstChar), units,
                  size);
    if (!layout_ok(reader))
        return NULL;

    CP_AUTO_TEXT struct cp_text text = {0};
    cp_text_append_utf16(&text, (struct cp_span){units, size});
    if (length > limit)
        cp_text_append(&text, "…");
    return cp_text_keep(&text, clr->runtime.arena);
}
