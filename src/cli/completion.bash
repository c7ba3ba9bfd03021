# bash completion for sprof. It works with or without the bash-completion package.
# shellcheck shell=bash

_sprof_options() {
	local output='-f --format --jsonl -o --output'
	local view='--split-threads --thread --state --from --to --metric --lines --mine --focus
		--ignore --show --hide --group-by --sort --process'
	local reports='--tree --waits --callers --source --source-root --embed-source --longest
		--diff --rates --fail-over --limit'
	local target='-p --pid --name --cgroup --all --children --no-children --frames --kernel
		--ptrace --nonblocking --label --debuginfod -V --version'
	local timing='-m --mode -i --interval -d --duration --window --raw --memory
		--heap-interval --rotate --tasks'
	case $1 in
	report | convert) echo "-h --help $output $view $reports" ;;
	dump) echo "-h --help $target --jsonl -o --output --tasks --locals --core
		--exe --sysroot" ;;
	*) echo "-h --help $output $view $reports $target $timing --" ;;
	esac
}

# Offers those of compgen's words that start with $word.
_sprof_offer() {
	mapfile -t COMPREPLY < <(compgen "$@" -- "$word")
}

# Readline knows best how to quote a file name and to expand ~ in it.
_sprof_offer_files() {
	compopt -o default 2>/dev/null
}

# Fails if the option takes no value.
_sprof_offer_value() {
	case $1 in
	-p | --pid) _sprof_offer -W "$(cd /proc && compgen -G '[0-9]*')" ;;
	--name) _sprof_offer -W "$(cat /proc/[0-9]*/comm 2>/dev/null | tr -cd '[:alnum:]_.\n-')" ;;
	-m | --mode) _sprof_offer -W 'wall cpu gil heap' ;;
	-f | --format)
		_sprof_offer -W 'text jsonl flat collapsed speedscope pprof csv gprof2dot
			firefox html svg'
		;;
	--frames) _sprof_offer -W 'auto mixed native python' ;;
	--ptrace) _sprof_offer -W 'auto always never' ;;
	--state) _sprof_offer -W 'running waiting cpu queued' ;;
	--metric) _sprof_offer -W 'samples tasks rss peak live alloc leaked' ;;
	--group-by) _sprof_offer -W 'function line file package module program' ;;
	--sort) _sprof_offer -W 'self total' ;;
	-o | --output | --diff | --source-root | --cgroup) _sprof_offer_files ;;
	--core | --exe | --sysroot) _sprof_offer_files ;;
	-i | --interval | -d | --duration | --window | --heap-interval | --rotate | --label) ;;
	--thread | --from | --to | --callers | --limit | --process | --source | --longest) ;;
	--focus | --ignore | --show | --hide | --fail-over) ;;
	*) return 1 ;;
	esac
	return 0
}

# The command to launch starts at this index of COMP_WORDS.
_sprof_offer_command() {
	if declare -F _comp_command_offset >/dev/null; then
		_comp_command_offset "$1"
	elif declare -F _command_offset >/dev/null; then
		_command_offset "$1"
	elif ((COMP_CWORD == $1)); then
		compopt -o filenames 2>/dev/null
		_sprof_offer -c
	else
		_sprof_offer_files
	fi
}

_sprof() {
	local word=${COMP_WORDS[COMP_CWORD]} option=${COMP_WORDS[COMP_CWORD - 1]}
	local command='' reads_files='' index
	COMPREPLY=()
	((COMP_CWORD > 1)) && command=${COMP_WORDS[1]}
	[[ $command == report || $command == convert ]] && reads_files=yes

	for ((index = 1; index < COMP_CWORD; index++)); do
		[[ ${COMP_WORDS[index]} == -- ]] || continue
		if [[ $reads_files ]]; then
			_sprof_offer_files
		elif [[ $command != dump ]]; then
			_sprof_offer_command $((index + 1))
		fi
		return
	done

	# Bash splits --mode=cpu into three words.
	if [[ $word == = || $option == = ]]; then
		[[ $word == = ]] && word='' || option=${COMP_WORDS[COMP_CWORD - 2]}
		_sprof_offer_value "$option"
	elif _sprof_offer_value "$option"; then
		return
	elif [[ $word != -* && $reads_files ]]; then
		_sprof_offer_files
	elif [[ $word != -* ]] && ((COMP_CWORD == 1)); then
		_sprof_offer -W 'report convert dump top --pid --'
	else
		_sprof_offer -W "$(_sprof_options "$command")"
	fi
}

complete -F _sprof sprof
