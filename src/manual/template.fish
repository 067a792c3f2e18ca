# Completion of jitlens.

function __jitlens_wants_command
    set -l words (commandline -opc)
    test (count $words) = 1; or test "$words[2..]" = help
end

# Prints the workload's words before the cursor, and succeeds where it has begun.
function __jitlens_workload
    set -l words (commandline -opc)
    set -l with_values __jitlens_before_workload_$words[2]
    set -l choices __jitlens_choices_$words[2]
    set -q words[3]; and set -q $with_values 2>/dev/null; or return 1
    contains -- $words[3] $$choices; and set -e words[3]
    set -e words[1..2]
    while set -q words[1]
        if test $words[1] = --
            string escape -- $words[2..]
            return 0
        else if not string match -q -- '-*' $words[1]
            string escape -- $words
            return 0
        else if contains -- $words[1] $$with_values; and not string match -qr -- '^-.' "$words[2]"
            set -e words[1]
        end
        set -e words[1]
    end
    return 1
end

function __jitlens_options_of
    set -l words (commandline -opc)
    test "$words[2]" = $argv[1]; and not __jitlens_workload >/dev/null
end

function __jitlens_plain_word
    set -l words (commandline -opc)
    set -l word (commandline -ct)
    set -l choices __jitlens_choices_$words[2]
    if set -l workload (__jitlens_workload)
        complete -C (string join ' ' -- $workload "$word")
    else if string match -q -- '-*' "$word"
        return
    else if test (count $words) = 2; and string match -- "$word*" $$choices
        return
    else if set -q __jitlens_before_workload_$words[2] 2>/dev/null
        complete -C "$word"
    else
        __fish_complete_path "$word"
    end
end

# Offers the lines that a command prints for the last item of a comma list.
function __jitlens_item
    set -l before (commandline -ct | string replace -r -- '^(--[^=]*=|-.)?(.*,)?.*' '$2')
    printf '%s\n' "$before"($argv)
end

function __jitlens_events
    set -l words (commandline -opc)
    command $words[1] list --raw-dump 2>/dev/null | string split ' '
end

complete -c jitlens -f
complete -c jitlens -n 'not __jitlens_wants_command' -a '(__jitlens_plain_word)'
# @TABLES@
