library_sources += files(
  '../graph/derived.c', '../graph/filter.c', 'catalogue.c', 'field_path.c', 'object_cursor.c',
  'path_steps.c', 'reference_cursor.c', 'referrer_scan.c',
)
