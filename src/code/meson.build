sources += files(
  'body.c',
  'claims.c',
  'name_fit.c',
  'page_history.c',
  'sighting.c',
  'stable_name.c',
  'timeline.c',
  'versions.c',
)
