library_sources += files(
  'aot_names.c', 'backend.c', 'classes.c', 'code.c', 'debug_info.c', 'exceptions.c', 'frames.c',
  'globals.c', 'identify.c', 'interpreter.c', 'lines.c', 'listing.c', 'member_names.c', 'methods.c',
  'modules.c', 'names.c', 'operands.c', 'stacks.c', 'step.c', 'threads.c', 'variables.c', 'walk.c',
  'lasting.c', 'vitals.c', 'counters.c', 'heap/collector.c', 'heap/descriptors.c', 'heap/heap.c',
  'heap/ranges.c', 'heap/scan.c', 'heap/allocations.c',
  'heap/types.c', 'heap/vtables.c', 'heap/words.c', 'heap/block.c', 'heap/free_slots.c', 'heap/survey.c',
  'roots/ephemerons.c', 'roots/handles.c', 'roots/registered.c', 'roots/roots.c', 'roots/stacks.c',
  'roots/statics.c',
  'unwind/aot.c', 'unwind/jit_info.c', 'unwind/lmf.c', 'unwind/program.c',
  'values/delegates.c', 'values/fields.c', 'values/plain_structs.c', 'values/shapes.c',
  'values/statics.c', 'values/supertypes.c', 'values/values.c',
  'waits/audit.c', 'waits/waits.c',
)
