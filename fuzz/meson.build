fuzz_targets = [
  'arm64_unwind',
  'assembly', 'bounds', 'core', 'descriptor', 'elf_image', 'gcinfo', 'gcrefmap', 'locations', 'mdb',
  'methods', 'mono_unwind', 'msym', 'pattern', 'pdb', 'perf_ring', 'sgen_descriptor',
  'signature', 'calls', 'trace', 'unwind', 'verify_il',
  'code_flow', 'deps', 'getter', 'malloc', 'method_code', 'native_file', 'system_note',
  'condition', 'field_path', 'stores',
]
foreach name : fuzz_targets
  executable('fuzz_' + name, 'fuzz_@0@.c'.format(name),
    dependencies: internals, link_args: '-fsanitize=fuzzer')
endforeach
executable('fuzz_perf_data', 'fuzz_perf_data.c',
  '../cli/profile/perf_data.c', '../cli/common/support.c', include_directories: cli_includes,
  dependencies: internals, link_args: ['-fsanitize=fuzzer', '-Wl,--wrap=clrpeek_output_former'])

# Targets that stand in for some of the functions that the library calls.
foreach name, replaced : {
  'procfs': ['open64', 'cp_process_find_agent'],
  'target': ['cp_source_open_core', 'cp_snapshot_take_watched'],
}
  executable('fuzz_' + name, 'fuzz_@0@.c'.format(name), dependencies: internals,
    link_args: ['-fsanitize=fuzzer', '-Wl,--wrap=' + ',--wrap='.join(replaced)])
endforeach

# libFuzzer's main() comes first on the linker's line, and so wins over the command's.
foreach name : ['diff', 'sql']
  executable('fuzz_' + name, 'fuzz_@0@.c'.format(name), include_directories: cli_includes,
    objects: clrpeek_program.extract_all_objects(recursive: true),
    dependencies: [internals, command_dependencies],
    link_args: ['-fsanitize=fuzzer', '-Wl,--allow-multiple-definition'])
endforeach
