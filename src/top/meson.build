sources += files(
  'feed.c',
  'held_output.c',
  'monitor.c',
  'sampled_code.c',
  'save.c',
  'scene.c',
  'snapshot.c',
  'tally.c',
)
