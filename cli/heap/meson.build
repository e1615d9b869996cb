cli_sources += files(
  'diff.c', 'diff_input.c', 'heap.c', 'heap_json.c', 'heap_page.c', 'heap_text.c',
  'path_output.c', 'retention.c', 'root_output.c', 'roots.c', 'roots_text.c', 'show.c',
  'subject.c', 'suspects.c', 'verify.c', 'why.c',
)
