sources += files(
  'tracker.c',
)
