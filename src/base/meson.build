library_sources += files(
  'allocation.c', 'arena.c', 'destination.c', 'error.c', 'file.c', 'file_copy.c', 'file_version.c',
  'holes.c', 'installations.c', 'map.c', 'memory.c', 'notes.c', 'output.c', 'parallel.c', 'text.c', 'thread.c',
  'trust.c', 'unicode.c', 'vector.c',
)
