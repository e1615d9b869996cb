/* Mono's headers, and what Mono exports without declaring it in any of them. */
#pragma once

#include <mono/jit/jit.h>
#include <mono/metadata/appdomain.h>
#include <mono/metadata/assembly.h>
#include <mono/metadata/attrdefs.h>
#include <mono/metadata/class.h>
#include <mono/metadata/debug-helpers.h>
#include <mono/metadata/mono-debug.h>
#include <mono/metadata/object.h>
#include <mono/metadata/profiler.h>
#include <mono/metadata/row-indexes.h>
#include <mono/metadata/threads.h>

#include "base/common.h"

extern mono_bool mono_use_interpreter;

/* `slot` gets a cookie, and is also the stack address from which Mono copies saved registers. */
MonoDomain *mono_threads_attach_coop(MonoDomain *domain, void **slot);
void mono_threads_detach_coop(MonoDomain *previous, void **slot);

void *mono_thread_info_current_unchecked(void);
void mono_thread_info_detach(void);
MonoObject *mono_thread_internal_current(void);
void *mono_method_get_generic_container(MonoMethod *method);

struct _MonoGenericContext {
    MonoGenericInst *class_inst, *method_inst;
};

static inline void cp_mono_free_variable(void *variable)
{
    mono_free(*(void **)variable);
}

#define CP_AUTO_MONO_FREE CP_CLEANUP(cp_mono_free_variable)

static inline MonoImage *cp_image_of_method(MonoMethod *method)
{
    return mono_class_get_image(mono_method_get_class(method));
}
