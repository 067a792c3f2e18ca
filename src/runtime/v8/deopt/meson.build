sources += files(
  'caches.c',
  'exits.c',
  'reasons.c',
  'release.c',
  'remarks.c',
  'traces.c',
  'watch.c',
)
