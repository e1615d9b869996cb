library_sources += files(
  'stacks.c',
)
