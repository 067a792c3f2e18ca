sources += files(
  'programs.c',
  'runtime.c',
  'tracker.c',
)
