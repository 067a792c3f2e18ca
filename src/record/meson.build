sources += files(
  'archiver.c',
  'bpf_watch.c',
  'chains.c',
  'copier.c',
  'follower.c',
  'host.c',
  'output.c',
  'recorder.c',
  'scout.c',
  'synthesize.c',
  'thread_names.c',
)
