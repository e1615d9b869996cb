library_sources += files(
  'backend.c', 'futex.c', 'heap.c', 'heap_lookup.c', 'heap_scan.c', 'heap_scanner.c', 'images.c', 'objects.c',
  'heap_split.c',
  'native_only.c', 'roots.c', 'sparing.c', 'user_code.c', 'values.c', 'cache.c', 'class_library.c',
  'type_names.c', 'heap_later.c', 'heap_round.c', 'heap_survey.c', 'live_heap.c', 'window.c',
  'gap_survey.c',
)
