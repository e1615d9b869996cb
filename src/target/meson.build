library_sources += files(
  'cgroup.c', 'core.c', 'core_files.c', 'core_link_map.c', 'core_load.c', 'core_provenance.c', 'core_reader.c',
  'core_recovery.c', 'core_regions.c', 'denial.c', 'elf_image.c',
  'file_traits.c', 'pause.c', 'peer.c', 'process.c', 'process_files.c', 'process_maps.c', 'procfs.c',
  'root.c', 'sleeper.c', 'snapshot.c', 'source.c', 'stack_copy.c', 'tracee.c', 'tracer.c', 'usage.c', 'watch.c',
  'core_evidence.c', 'core_unpack.c', 'file_identity.c', 'file_servers.c', 'program.c',
  'dump/copy.c', 'dump/dump.c', 'dump/files.c', 'dump/layout.c', 'dump/output.c', 'dump/pages.c',
  'dump/plan.c', 'dump/stash.c',
  'sampling/clock_sampler.c', 'sampling/mapping_log.c', 'sampling/perf_ring.c',
  'sampling/descriptors.c', 'sampling/sample_view.c', 'sampling/stop_sampler.c',
  'sampling/thread_stop.c', 'dumpers.c',
  'system/cpu_use.c', 'system/note.c', 'system/pipes.c', 'system/process.c', 'system/sockets.c',
  'activity.c', 'guard.c', 'instant.c', 'packed_ranges.c', 'page_cache.c', 'page_watch.c', 'range_set.c',
)
