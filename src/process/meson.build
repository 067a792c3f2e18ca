sources += files(
  'handle.c',
  'lifetime.c',
  'maps.c',
  'status.c',
  'workload.c',
)
