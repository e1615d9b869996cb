library_sources += files(
  'coreclr_layout.c',
  'descriptor.c',
)
