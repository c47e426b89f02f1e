import subprocess


def test_bash_completes_commands_and_options(bot):
    script = """
        eval "$(syncbot completion bash)"
        offer() {
            COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMPREPLY=()
            _syncbot_completion syncbot
            echo "${COMPREPLY[@]}"
        }
        offer syncbot doc
        offer syncbot sync --dry
    """
    assert subprocess.check_output(["bash", "-c", script], env=bot.env, text=True) == "doctor\n--dry-run\n"
