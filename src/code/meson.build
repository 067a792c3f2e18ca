sources += files(
  'bodies.c',
  'body.c',
  'claims.c',
  'details.c',
  'evidence.c',
  'name_fit.c',
  'page_history.c',
  'sighting.c',
  'stable_name.c',
  'timeline.c',
  'unnamed.c',
  'versions.c',
)
