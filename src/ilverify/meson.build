library_sources += files(
  'access.c', 'async.c', 'calls.c', 'constraints.c', 'definitions.c', 'flow.c', 'instructions.c',
  'layout.c', 'members.c', 'overrides.c', 'regions.c', 'relations.c', 'shape.c', 'slots.c',
  'storage.c', 'tables.c', 'type_names.c', 'types.c', 'variance.c', 'verify.c', 'worker.c',
)
