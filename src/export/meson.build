pprof_messages = custom_target('pprof', input: 'pprof.proto',
  output: ['pprof.pb-c.c', 'pprof.pb-c.h'],
  command: [find_program('protoc-c'), '--c_out=@OUTDIR@',
    '--proto_path=' + meson.current_source_dir(), 'pprof.proto'])

# NAME gives NAME.inc, for an array's initialiser.
foreach name : ['flame.css', 'flame.js']
  configure_file(input: name, output: '@PLAINNAME@.inc',
    command: [files('../../tools/embed.sh'), '@INPUT@'], capture: true)
endforeach

library_sources += [pprof_messages, files('flame_boxes.c', 'flame_folding.c', 'flame_graph.c',
  'folded.c', 'pprof.c', 'speedscope.c')]
