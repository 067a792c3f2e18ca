# Completion of jitlens, for bash-completion.
# shellcheck shell=bash disable=SC2034,SC2207

# @TABLES@

# Completes the last item of a comma list.
_jitlens_item() {
	local item=${cur##*,}
	COMPREPLY=($(compgen -P "${cur%"$item"}" -W "$1" -- "$item"))
	__ltrim_colon_completions "$cur"
}

_jitlens_value() {
	case $1 in
	files) _filedir ;;
	folders) _filedir -d ;;
	processes) _jitlens_item "$(cd /proc && echo [0-9]*)" ;;
	events) _jitlens_item "$("${words[0]}" list --raw-dump 2>/dev/null)" ;;
	choices*) _jitlens_item "${1#choices }" ;;
	esac
}

# Hands over to the completion of the workload, which starts at this index of `words`.
_jitlens_workload() {
	local before index
	printf -v before %s "${words[@]:0:$1}"
	# COMP_WORDS is split at colons and equals signs too.
	for ((index = 0; ${#before} > 0; index++)); do
		before=${before:${#COMP_WORDS[index]}}
	done
	_command_offset "$index"
}

_jitlens() {
	local cur prev words cword split options choices workload index=2
	local -A values
	_init_completion -s -n : || return

	if [ "$cword" = 1 ] || [[ $cword = 2 && ${words[1]} = help ]]; then
		COMPREPLY=($(compgen -W "$(_jitlens_commands) help version" -- "$cur"))
		return
	fi
	_jitlens_describe "${words[1]}"
	[[ $cword = 2 || " $choices " != *" ${words[2]} "* ]] || index=3
	for (( ; index < cword && ${#workload}; index++)); do
		case ${words[index]} in
		--) _jitlens_workload $((index + 1)) ;;
		-*)
			[[ -z ${values[${words[index]}]:-} || ${words[index + 1]} = -?* ]] || ((index++))
			continue
			;;
		*) _jitlens_workload "$index" ;;
		esac
		return
	done

	if [[ $prev = -* && -n ${values[$prev]:-} && $cur != -* ]]; then
		_jitlens_value "${values[$prev]}"
	elif [[ $cur = -* ]]; then
		COMPREPLY=($(compgen -W "$options" -- "$cur"))
	elif [[ $cword = 2 && -n $(compgen -W "$choices" -- "$cur") ]]; then
		COMPREPLY=($(compgen -W "$choices" -- "$cur"))
	elif [ -n "$workload" ]; then
		_jitlens_workload "$cword"
	else
		_filedir
	fi
}

complete -F _jitlens jitlens
