library_sources += files(
  'backend.c', 'heap.c', 'heap_lookup.c', 'heap_scan.c', 'heap_scanner.c', 'images.c', 'objects.c',
  'roots.c', 'values.c',
)
