# shellcheck shell=bash disable=SC2317 # traps call the functions
# Runs a command, and on WINCH gives its program the signal that the first argument names. Slurm's
# own signals reach only the task under proctrack/cgroup, and every process under linuxproc.
children() { grep -ls "^PPid:\s*$1\$" /proc/[0-9]*/status | cut -d/ -f3; }
has() { ((0x0$(sed -n "s/^$2:\s*//p" "/proc/$1/status") >> ($(kill -l "$3") - 1) & 1)); }
is_shell() { [[ $(readlink "/proc/$1/exe") =~ /(ba|da|k|z)?sh$ ]]; }
in_background() { if is_shell "$1"; then has "$1" SigIgn INT; else has "$1" SigIgn QUIT; fi; }
# Signals the topmost processes that handle the signal, and fails if there is none.
offer() {
  local child handles='' missed=1
  if has "$2" SigCgt "$1" || { has "$2" SigBlk "$1" && ! is_shell "$2"; }; then handles=yes; fi
  case $(tr '\0' ' ' <"/proc/$2/cmdline") in
    'bash -o pipefail -c trap : '* | 'Apptainer runtime'* | 'Singularity runtime'*) handles= ;;
    *srun\ *slurmtop-relay*) [[ $(<"/proc/$2/comm") == srun ]] && return 0 ;;
  esac
  if [[ -n $handles ]] && ! is_shell "$2"; then kill -s "$1" "$2"; return 0; fi
  # A shell's trap can pass the signal on, but not to a command in the foreground.
  for child in $(children "$2"); do
    if [[ -z $handles ]] || ! in_background "$child"; then offer "$1" "$child" && missed=0; fi
  done
  # With a trap on EXIT, bash catches every signal, only to die of it.
  if [[ -z $handles ]] || { ((!missed)) && has "$2" SigCgt VTALRM; }; then return "$missed"; fi
  kill -s "$1" "$2"
}
family() { echo "$1"; for child in $(children "$1"); do family "$child"; done; }
# A program that has just started gets a few tries to set its handler.
deliver() {
  for _ in $(seq "$2"); do offer "$1" "$program" && return 0; sleep 1; done
  for pid in $(family "$program"); do kill -s "$1" "$pid"; done
} 2>/dev/null
# The witness dies of any other signal that Slurm sends to every process, and that needs no help.
post_witness() { (trap - INT; exec sleep infinity) & witness=$!; disown; }
pass_on() { sleep 0.5; if kill -0 "$witness" 2>/dev/null; then deliver "$1" 1; else post_witness; fi; }
warning=$1
shift
(trap - INT QUIT; exec -- "$@") <&0 &
program=$!
post_witness
trap 'woken=yes; deliver "$warning" 5' WINCH
# shellcheck disable=SC2064
for signal in HUP INT TERM USR1 USR2; do trap "woken=yes; pass_on $signal" "$signal"; done
until woken=; wait "$program"; status=$?; [[ -z $woken ]]; do :; done
kill "$witness" 2>/dev/null
exit "$status"
