library_sources += files(
  'catalogue.c', 'field_path.c', 'object_cursor.c', 'path_steps.c', 'reference_cursor.c',
  'referrer_scan.c',
)
