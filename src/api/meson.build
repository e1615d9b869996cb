library_sources += files(
  'backends.c', 'dump.c', 'exceptions.c', 'graph.c', 'heap.c', 'methods.c', 'options.c',
  'process_probe.c', 'processes.c', 'profile.c', 'roots.c', 'snapshot.c', 'stacks.c', 'stopping.c', 'store_symbols.c',
  'symbolicator.c', 'target.c', 'tasks.c', 'threads.c', 'values.c', 'verify_il.c',
  'files.c', 'output.c', 'diff.c', 'report.c', 'answers.c', 'question.c', 'estimate.c',
  'parts.c', 'requests.c', 'system.c', 'stats.c', 'archive.c', 'watch.c', 'watch_checks.c',
  'objects.c', 'fields.c',
)
