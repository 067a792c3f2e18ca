sources += files(
  'by_name.c',
  'compilations.c',
  'excerpt.c',
  'listing.c',
  'loops.c',
  'source_text.c',
  'subject.c',
)
