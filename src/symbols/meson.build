library_sources += files(
  'assembly.c',
  'csharp_methods.c',
  'csharp_types.c',
  'generated_name.c',
  'origins.c',
  'pdb_search.c',
)
