library_sources += files(
  'builder.c', 'coreclr_layout.c', 'descriptor.c', 'mono_layout.c',
)
