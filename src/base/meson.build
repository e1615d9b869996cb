library_sources += files(
  'arena.c', 'error.c', 'file.c', 'map.c', 'memory.c', 'notes.c', 'parallel.c', 'shortage.c',
  'text.c', 'vector.c',
)
