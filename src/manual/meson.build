if not meson.can_run_host_binaries()
  warning('Manual pages and completions are left out: the cross file has no exe_wrapper.')
  subdir_done()
endif

generate = executable('generate', 'completion.c', 'main.c', 'man.c', dependencies: core)

custom_target(
  output: 'man1',
  command: [generate, 'man', get_option('prefix') / docdir, '@OUTPUT@'],
  install: true,
  install_dir: get_option('mandir'),
)

completions = {
  'bash': ['jitlens', 'bash-completion/completions'],
  'fish': ['jitlens.fish', 'fish/vendor_completions.d'],
  # Debian's zsh searches site-functions only under /usr/local.
  'zsh': ['_jitlens', get_option('prefix') == '/usr' ? 'zsh/vendor-completions' : 'zsh/site-functions'],
}
foreach shell, place : completions
  custom_target(
    input: 'template.' + shell,
    output: place[0],
    command: [generate, shell, '@INPUT@', '@OUTPUT@'],
    install: true,
    install_dir: get_option('datadir') / place[1],
  )
endforeach
