library_sources += files(
  'arena.c', 'error.c', 'file.c', 'map.c', 'memory.c', 'notes.c', 'parallel.c', 'text.c',
  'vector.c',
)
