library_sources += files(
  'coreclr_layout.c', 'descriptor.c', 'mono_layout.c',
)
