library_sources += files(
  'core.c', 'core_files.c', 'core_load.c', 'core_regions.c', 'denial.c', 'elf_image.c',
  'file_traits.c', 'pause.c', 'process.c', 'process_files.c', 'process_maps.c', 'procfs.c',
  'root.c', 'snapshot.c', 'source.c', 'stack_copy.c', 'tracer.c', 'usage.c',
  'core_evidence.c', 'core_unpack.c', 'file_identity.c',
  'dump/dump.c', 'dump/layout.c', 'dump/output.c', 'dump/plan.c',
  'sampling/clock_sampler.c', 'sampling/mapping_log.c', 'sampling/perf_ring.c',
  'sampling/sample_view.c', 'sampling/stop_sampler.c',
)
