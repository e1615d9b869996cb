library_sources += files(
  'backends.c', 'dump.c', 'exceptions.c', 'graph.c', 'heap.c', 'methods.c', 'options.c',
  'processes.c', 'profile.c', 'roots.c', 'snapshot.c', 'stacks.c', 'store_symbols.c',
  'symbolicator.c', 'target.c', 'tasks.c', 'threads.c', 'values.c', 'verify_il.c',
  'cut_core.c', 'files.c',
)
