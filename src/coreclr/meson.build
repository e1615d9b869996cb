library_sources += files(
  'gcinfo.c',
  'gcinfo_slots.c',
  'gcrefmap.c',
)
