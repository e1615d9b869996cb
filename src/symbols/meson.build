library_sources += files(
  'assembly.c', 'awaits.c', 'closed_type.c', 'closed_type_parse.c', 'csharp_methods.c',
  'csharp_types.c', 'frameworks.c', 'generated_name.c', 'origins.c', 'pattern.c', 'pdb_search.c',
  'primitives.c', 'references.c', 'speller.c', 'spellings.c', 'value_layout.c',
  'traces/frame_match.c', 'traces/frame_text.c', 'traces/line_edits.c', 'traces/locate.c',
  'traces/log_filter.c', 'traces/resolver.c', 'traces/stack_takers.c', 'traces/store.c',
  'traces/store_writer.c',
)
