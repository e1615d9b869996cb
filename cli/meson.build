cli_includes = include_directories('.')
cli_sources = files(
  'licences.c', 'main.c',
  'assemblies/methods.c', 'assemblies/methods_json.c', 'assemblies/methods_text.c',
  'assemblies/pedump.c', 'assemblies/verify_il.c',
  'common/command.c', 'common/heap_reading.c', 'common/html.c', 'common/inspection.c', 'common/json_output.c',
  'common/kept_warnings.c', 'common/progress.c', 'common/result_file.c', 'common/support.c',
  'common/privacy.c', 'common/terminal.c', 'common/watchdog.c',
  'profile/launch.c', 'profile/leaders.c', 'profile/perf_data.c', 'profile/perf_map.c',
  'profile/record.c', 'profile/sampling.c', 'profile/top.c', 'profile/top_screen.c',
  'profile/top_table.c',
  'records/frame_json.c', 'records/frame_text.c', 'records/value_json.c', 'records/value_text.c',
  'report/page.c', 'report/page_stacks.c', 'report/page_waits.c', 'report/report.c',
  'report/report_parts.c', 'report/report_verdicts.c', 'report/requests.c',
  'report/requests_output.c', 'report/vitals_json.c', 'report/vitals_text.c',
  'stacks/async.c', 'stacks/async_output.c', 'stacks/stack.c',
  'stacks/stack_json.c', 'stacks/stack_text.c', 'stacks/threads.c', 'stacks/threads_json.c',
  'stacks/threads_text.c',
  'targets/debuginfod.c', 'targets/dump.c', 'targets/files.c', 'targets/ps.c',
  'watch/rhythm.c', 'watch/stats.c', 'watch/stats_json.c', 'watch/stats_text.c',
  'watch/capture.c', 'watch/children.c', 'watch/following.c', 'watch/watch.c',
  'traces/log_input.c', 'traces/mono_symbolicate.c', 'traces/store_symbols.c',
  'traces/symbolicate.c',
)
subdir('heap')
subdir('query')
