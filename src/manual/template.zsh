#compdef jitlens

# @TABLES@

_jitlens_events() {
	local -a events=($(_call_program events $program list --raw-dump 2>/dev/null))
	_sequence compadd - $events
}

# zsh's own _pids offers only the processes of this terminal.
_jitlens_pids() {
	local folder
	local -a processes
	for folder in /proc/<->; do
		processes+=("${folder:t}:$(<$folder/comm)")
	done 2>/dev/null
	compset -P '*,'
	_describe -t processes process processes
}

_jitlens() {
	local program=$words[1] workload
	local -a specs choices

	if ((CURRENT == 2)) || [[ $CURRENT = 3 && $words[2] = help ]]; then
		_jitlens_commands
		return
	fi
	_jitlens_describe $words[2]
	shift words
	((CURRENT--))
	if ((CURRENT == 2)); then
		compadd -a choices && return
	elif ((${choices[(Ie)$words[2]]})); then
		shift words
		((CURRENT--))
	fi

	if [[ -n $workload ]]; then
		specs+=('(-)1:command: _command_names -e' '*::arguments:_normal')
	else
		specs+=('*:file:_files')
	fi
	_arguments -s -S : $specs
}

_jitlens "$@"
