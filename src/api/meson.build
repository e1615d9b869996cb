library_sources += files(
  'backends.c',
  'options.c',
  'processes.c',
  'snapshot.c',
  'stacks.c',
  'target.c',
)
