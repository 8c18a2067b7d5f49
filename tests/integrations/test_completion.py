import shutil
import subprocess

import pytest

CASES = {
    "backtrail time": "timeline",
    "backtrail daemon unin": "uninstall",
    "backtrail memory merge --expected-s": "--expected-source-revisions",
    "backtrail search --role assi": "assistant",
    "backtrail mcp --token-file my-t": "my-token",
}

# Each takes the script and the lines, and prints what each line is completed to.
BASH = r"""
source "$1"; shift
function=$(complete -p backtrail | sed 's/.*-F \([^ ]*\).*/\1/')
for line; do
  read -ra COMP_WORDS <<<"$line"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
  $function; echo "${COMPREPLY[@]}"
done
"""
FISH = r"""
source $argv[1]
for line in $argv[2..]; complete --do-complete $line | cut -f1; end
"""
# zsh completes only in its line editor, which needs a terminal.
ZSH = r"""
zmodload zsh/zpty; zpty shell zsh -fi
zpty -w shell "fpath=(${1:h} \$fpath); autoload compinit; compinit -uD"
zpty -w shell 'backtrail() { print -r -- $@[-1] >>completed }'
shift
for line; do zpty -w shell "$line"$'\t'; done
zpty -w shell exit; zpty -r shell >/dev/null; cat completed
"""


@pytest.mark.parametrize(
    ("shell", "driver"),
    [("bash", ["-c", BASH, "bash"]), ("zsh", ["-fc", ZSH, "zsh"]), ("fish", ["--no-config", "-c", FISH])],
    ids=["bash", "zsh", "fish"],
)
def test_commands_flags_choices_and_files_complete(own, shell, driver):
    if not shutil.which(shell):
        pytest.skip(f"{shell} is not installed")
    own.write("my-token", "")
    script = own.write("functions/_backtrail", own.run("completion", shell).stdout)
    done = subprocess.run([shell, *driver, script, *CASES], capture_output=True, text=True, timeout=30)
    assert done.stdout.split() == list(CASES.values()), done.stderr


def test_zsh_is_not_told_to_run_part_of_a_placeholder(own):
    assert "HOST:PORT" not in own.run("completion", "zsh").stdout
