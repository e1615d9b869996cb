library_sources += files(
  'images.c',
)
