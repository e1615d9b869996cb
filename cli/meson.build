cli_sources = files(
  'async.c', 'async_output.c', 'command.c', 'diff.c', 'diff_input.c', 'dump.c', 'flame_graph.c',
  'heap.c', 'heap_json.c', 'heap_page.c', 'heap_text.c', 'html.c', 'inspection.c', 'json_output.c',
  'kept_warnings.c', 'launch.c', 'licences.c', 'log_input.c', 'main.c', 'methods.c',
  'methods_json.c', 'methods_text.c', 'mono_symbolicate.c', 'path_output.c', 'pedump.c',
  'perf_data.c', 'perf_map.c', 'profile_folded.c', 'profile_pprof.c', 'profile_speedscope.c',
  'progress.c', 'ps.c', 'record.c', 'report.c', 'report_page.c', 'report_parts.c',
  'report_verdicts.c', 'result_file.c', 'retention.c', 'root_output.c', 'roots.c', 'roots_text.c',
  'sampling.c', 'show.c', 'stack.c', 'stack_groups.c', 'stack_json.c', 'stack_text.c',
  'store_symbols.c', 'subject.c', 'support.c', 'suspects.c', 'symbolicate.c', 'terminal.c',
  'threads.c', 'threads_json.c', 'threads_text.c', 'threads_words.c', 'top.c', 'top_screen.c',
  'top_table.c', 'utf8.c', 'value_json.c', 'value_text.c', 'verify.c', 'verify_il.c', 'why.c',
  'debuginfod.c', 'files.c',
)
