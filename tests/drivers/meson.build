# Small programs over the library's internals, which end-to-end tests run: NAME.c gives NAME.
drivers = [
  'classlib_rows',
  'weigh_twice',
  'find_static', 'gcinfo_dump', 'heap_list', 'late_walk', 'layout_changes', 'lazy_elf',
  'mdb_dump', 'metadata', 'mono_layout_changes',
  'method_patterns', 'object_fields', 'random_stops', 'snapshots', 'source_check',
]
foreach name : drivers
  executable(name, name + '.c', dependencies: internals)
endforeach

record_printers = custom_target('record_printers', output: 'record_printers.inc', capture: true,
  command: [find_program('python3'), '-B', files('record_printers.py'),
    meson.project_source_root() / 'include/clrpeek', '@DEPFILE@'],
  depfile: 'record_printers.d')
executable('questions', 'questions.c', record_printers, dependencies: internals,
  link_args: '-Wl,--wrap=calloc,--wrap=sem_clockwait')

executable('bystander', 'bystander.c')

# Preloaded into clrpeek, ahead of any sanitizer's runtime.
shared_module('steps', 'steps.c', override_options: ['b_sanitize=none'],
  c_args: '-fno-sanitize=all')
shared_module('pause_reads', 'pause_reads.c', override_options: ['b_sanitize=none'],
  c_args: '-fno-sanitize=all')
shared_module('meddler', 'meddler.c', override_options: ['b_sanitize=none'],
  c_args: '-fno-sanitize=all')

executable('faulty', 'faulty.c',
  build_by_default: get_option('tests').enabled(),
  objects: clrpeek_program.extract_all_objects(recursive: true),
  dependencies: [internals, command_dependencies],
  link_args: '-Wl,--wrap=' + ',--wrap='.join(
    'main', 'qsort', 'asprintf', 'vasprintf', 'pthread_getattr_np',
    'cp_source_open_core', 'cp_snapshot_take_watched'))

executable('bare_roots', 'bare_roots.c', include_directories: cli_includes,
  objects: clrpeek_program.extract_all_objects(recursive: true),
  dependencies: [internals, command_dependencies], link_args: '-Wl,--wrap=main')
