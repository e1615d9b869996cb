# Small programs over the library's internals, which end-to-end tests run: NAME.c gives NAME.
drivers = [
  'find_static', 'gcinfo_dump', 'heap_list', 'late_walk', 'mdb_dump', 'metadata', 'method_patterns',
  'object_fields', 'random_stops', 'source_check',
]
foreach name : drivers
  executable(name, name + '.c', dependencies: internals)
endforeach

# Preloaded into clrpeek, ahead of any sanitizer's runtime.
shared_module('steps', 'steps.c', override_options: ['b_sanitize=none'],
  c_args: '-fno-sanitize=all')

executable('faulty', 'faulty.c',
  build_by_default: get_option('tests').enabled(),
  objects: clrpeek_program.extract_all_objects(recursive: true),
  dependencies: [internals, dependency('libprotobuf-c'), dependency('ncursesw')],
  link_args: '-Wl,--wrap=' + ',--wrap='.join(
    'main', 'qsort', 'asprintf', 'vasprintf', 'pthread_getattr_np',
    'cp_source_open_core', 'cp_source_view', 'cp_snapshot_take_watched'))
