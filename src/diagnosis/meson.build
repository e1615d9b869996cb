library_sources += files(
  'activity_groups.c', 'diff.c', 'folding.c', 'holders.c', 'leads.c', 'method_code.c', 'rules.c',
  'rules_crash.c', 'rules_events.c', 'rules_hangs.c', 'rules_heap.c', 'rules_leaks.c',
  'rules_lifetime.c', 'holder_growth.c',
  'rules_limits.c', 'rules_native.c', 'rules_outside.c', 'rules_pools.c', 'rules_spins.c',
  'rules_waits.c', 'stack_groups.c', 'summary.c', 'suspects.c', 'verdicts.c', 'waiting.c',
  'rules_collector.c', 'rules_growth.c', 'conditions.c', 'triggers.c',
)
