pages = custom_target(
  output: 'pages.c',
  depfile: 'pages.d',
  input: ['bundle.py', 'profile.html', 'diff.html', 'flame.svg'],
  command: [find_program('python3'), '@INPUT0@', '@OUTPUT@', '@DEPFILE@', '@INPUT1@', '@INPUT2@', '@INPUT3@'],
)
