cli_sources += files(
  'census_table.c', 'field.c', 'field_hints.c', 'generations.c', 'objects.c', 'objects_plan.c',
  'objects_table.c', 'refs_table.c', 'totals.c',
)
