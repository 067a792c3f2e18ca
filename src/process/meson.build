sources += files(
  'lifetime.c',
  'maps.c',
  'memory.c',
  'status.c',
  'view.c',
  'workload.c',
)
