library_sources += files(
  'capstone_loaded.c', 'code_flow.c', 'debug_file.c', 'debug_info.c', 'dwarf_parts.c',
  'elf_file.c', 'expression.c', 'loaded_tables.c', 'leaf_call.c', 'module.c', 'native.c', 'rules.c',
  'symbol_table.c', 'x86_64_decoder.c',
)
