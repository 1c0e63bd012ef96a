#!/usr/bin/env bash
# Checks gramlin on this machine's GPU.
set -uo pipefail
shopt -s nullglob
SECONDS=0

usage() {
    cat <<'TEXT'
usage: run.sh [OPTION...] [PART...] [-- BENCH ARGUMENTS]

  doctor      what this machine has, and each family of kernels against the CPU
  parity      the tests, with the routes of older cards
  headline    the main benchmarks
  full-sizes  the tests that are too large for the simulator
  examples    each example
  memcheck    the parity tests under that tool of compute-sanitizer
  racecheck   the same
  benches     every benchmark, or those that BENCH ARGUMENTS name

  --filter TEXT   only the tests with TEXT in their names
  --seconds N     the time limit of the whole run (default: 530)
  --logs FOLDER   where summary.txt and a log for each part go (default: a new folder here)
  --rehearse      use no GPU: the tests run on the simulator, and the rest on the CPU

With no part named it runs the first six, or with a filter, those of them that are tests. Each part
has a share of the time, and passes on what it leaves. It goes on after a failure.
Exit code: 0 if all passed, 1 after a failure, 2 for bad usage, 3 if time ran out with no failure.
TEXT
}

refuse() {
    echo "run.sh: $1; see --help" >&2
    exit 2
}

declare -A share=(
    [doctor]=75 [parity]=170 [headline]=125 [full-sizes]=100 [examples]=30
    [memcheck]=30 [racecheck]=30 [benches]=300
)
full_size_tests=(--ignored --skip reference_data_)
here=$(cd "$(dirname "$0")" && pwd)
logs=logs-$(date +%Y%m%d-%H%M%S) filter='' seconds=530 rehearsal=false parts=()
while (($#)); do
    case $1 in
        --filter | --seconds | --logs)
            [[ -n ${2:-} && $2 != -* ]] || refuse "$1 needs a value"
            printf -v "${1#--}" %s "$2"
            shift
            ;;
        --rehearse) rehearsal=true ;;
        --) shift && break ;;
        -h | --help) usage && exit 0 ;;
        *)
            [[ -n $1 && -n ${share[$1]:-} ]] || refuse "there is no part or option '$1'"
            [[ " ${parts[*]} " == *" $1 "* ]] || parts+=("$1")
            ;;
    esac
    shift
done
bench_arguments=("$@")
[[ $seconds =~ ^[1-9][0-9]{0,6}$ ]] || refuse "--seconds needs a whole number above 0"
named_parts=${#parts[@]}
if ((!named_parts)); then
    parts=(doctor parity headline full-sizes examples memcheck)
    [[ -z $filter ]] || parts=(parity full-sizes memcheck)
fi

mkdir -p "$logs" || exit 1
for part in "${!share[@]}"; do rm -f "$logs/$part.log"; done
summary=$logs/summary.txt
: >"$summary" || exit 1
work=$(mktemp -d) || exit 1
output=$work/output child=''

# The summary grows as the run goes, so that it is of use even if the machine goes down.
say() {
    printf '%s\n' "$@" | tee -a "$summary"
}

# shellcheck disable=SC2329 # a trap calls it
interrupt() {
    [[ -z $child ]] || { kill "$child" && wait "$child"; }
    [[ ! -f $output ]] || cat "$output" >>"$log"
    say '' "UNFINISHED: interrupted$caveat"
    exit 3
}

# Sets `device`, and `caveat` for the verdict.
prepare_environment() {
    local wheels
    unset GRAMLIN_DEVICE GRAMLIN_REQUIRE_GPU
    if $rehearsal; then
        export CUDA_VISIBLE_DEVICES=-1
        device=cpu caveat=' (a rehearsal: NO GPU WAS USED)'
        say 'A rehearsal: NO GPU WAS USED. The tests ran on the simulator, and the rest on the CPU.'
    else
        # Otherwise a program would pass by running on the simulator or the CPU.
        export GRAMLIN_REQUIRE_GPU=1
        device=gpu caveat=''
    fi
    # Many machines have cuBLAS and cuSOLVER only from NVIDIA's pip wheels.
    wheels=$(timeout 10 python3 -c '
import pathlib, sys
found = (lib for site in sys.path if site for lib in sorted(pathlib.Path(site).glob("nvidia/*/lib")))
print(*found, sep=":")' 2>/dev/null)
    [[ -z $wheels ]] || export LD_LIBRARY_PATH=${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$wheels
    PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin
    say "$(date -u '+%F %T UTC'), $(nproc) cores, a limit of $seconds s${filter:+, the filter $filter}" \
        "LD_LIBRARY_PATH=${LD_LIBRARY_PATH:-}"
}

# Makes the part's outcome $1 unless it is already worse, and gives the summary the other arguments.
judge() {
    [[ $outcome == FAILED ]] || outcome=$1
    details+=("${@:2}")
}

# run NAME COMMAND...: leaves what it prints in $output, and succeeds only if it does, in time.
run() {
    local name=$1 started=$SECONDS limit=$((deadline - SECONDS)) status
    : >"$output"
    ((limit <= longest)) || limit=$longest
    if ((limit <= 0)); then
        judge UNFINISHED "$name: not started, for lack of time"
        return 1
    fi
    echo "==> $name" >>"$log"
    # In the background, so that a signal to this script is handled at once.
    timeout --kill-after=2 "$limit" "${@:2}" </dev/null >"$output" 2>&1 &
    child=$!
    wait "$child" 2>/dev/null
    status=$? child=''
    cat "$output" >>"$log"
    if (((status == 124 || status == 137) && SECONDS - started >= limit)); then
        judge UNFINISHED "$name: stopped after $limit s"
    elif ((status != 0)); then
        judge FAILED "$name: exit code $status"
    fi
    return "$status"
}

# As `run`, and what it prints goes into the summary too.
run_and_quote() {
    run "$@"
    mapfile -t -O "${#details[@]}" details <"$output"
}

# run_tests ordinary|full-size [LAUNCHER...]
run_tests() {
    local program name findings passed=0 programs=() selection=()
    [[ $1 == ordinary ]] || selection=("${full_size_tests[@]}")
    # The suites of the crates that have kernels tell the most.
    for program in "$work"/tests/{linalg-gpu,regression,batched-lu,arrow-schur,device-runtime}-suite \
        "$work"/tests/*; do
        [[ ! -f $program || " ${programs[*]} " == *" $program "* ]] || programs+=("$program")
    done
    # A program that hangs leaves half of the time to the others.
    ((${#programs[@]} < 2)) || longest=$(((longest + 1) / 2))
    for program in "${programs[@]}"; do
        name=${program##*/}
        # Captured output would be lost with a program that is stopped.
        if run "$name" "${@:2}" "$program" --nocapture "${selection[@]}" ${filter:+"$filter"}; then
            # compute-sanitizer can exit with 0 after the program died.
            grep -aq '^test result: ok' "$output" || judge FAILED "$name: ended with no result"
        fi
        mapfile -t findings < <(grep -aE '^test .* FAILED$|^FAILED$|^=+ (Invalid|Error: Race)' "$output")
        ((!${#findings[@]})) || judge FAILED "${findings[@]:0:20}"
        passed=$((passed + $(count_passed)))
    done
    note="$passed tests passed"
    if ((passed)) || [[ $outcome != passed ]]; then
        any_test_chosen=true
    elif [[ -n $filter ]]; then
        outcome=skipped note='no test matches the filter'
    else
        judge FAILED 'there are no tests'
    fi
}

count_passed() {
    awk '/^test result:/ { total = $4 } /^test .* ok$/ { seen++ }
        END { print total == "" ? seen + 0 : total }' "$output"
}

run_sanitized() {
    if $rehearsal; then
        outcome=skipped note='it needs a GPU'
    elif command -v compute-sanitizer >/dev/null; then
        # Some tests ask for more memory than there is, so a refused call is no finding.
        run_tests ordinary compute-sanitizer --tool "$1" --error-exitcode 1 --report-api-errors no \
            --require-cuda-init no
    else
        outcome=skipped note='compute-sanitizer is not on PATH'
        ((!named_parts)) || outcome=FAILED
    fi
}

# The simulator would take hours over them, and more memory than most machines have.
list_full_sizes() {
    local program listed=0
    for program in "$work"/tests/*; do
        run "${program##*/}" "$program" --list "${full_size_tests[@]}" ${filter:+"$filter"}
        listed=$((listed + $(grep -c ': test$' "$output")))
    done
    note="$listed tests were only listed, as they need a GPU"
    [[ $outcome != passed ]] || outcome=skipped
}

run_examples() {
    local program arguments
    awk 'BEGIN { print "y,a,b"; for (i = 0; i < 1000; i++) print i % 7 "," i % 11 "," i % 13 }' \
        >"$work/ridge.csv"
    longest=$(((longest + 1) / 2))
    for program in "$work"/examples/*; do
        case ${program##*/} in
            doctor) continue ;;
            ridge) arguments=("$work/ridge.csv" --response y) ;;
            *) arguments=() ;;
        esac
        run "${program##*/}" env GRAMLIN_DEVICE="$device" "$program" "${arguments[@]}"
    done
}

run_part() {
    case $1 in
        doctor) run_and_quote doctor env GRAMLIN_DEVICE="$device" "$work/examples/doctor" --check ;;
        parity) run_tests ordinary ;;
        headline) run_and_quote bench "$work/benches/bench" --headline ;;
        full-sizes) if $rehearsal; then list_full_sizes; else run_tests full-size; fi ;;
        examples) run_examples ;;
        memcheck | racecheck) run_sanitized "$1" ;;
        benches) run_and_quote bench "$work/benches/bench" "${bench_arguments[@]}" ;;
    esac
}

trap 'rm -rf "$work"' EXIT
prepare_environment
trap interrupt INT TERM HUP
if ! complaint=$(timeout "$seconds" tar -xJf "$here/programs.tar.xz" -C "$work" 2>&1); then
    say "$complaint" "FAILED: cannot unpack the programs$caveat"
    exit 1
fi

declare -A parts_that=([passed]='' [skipped]='' [UNFINISHED]='' [FAILED]='')
all_shares=0 shares_so_far=0 any_test_chosen=false unpacked_at=$SECONDS
for part in "${parts[@]}"; do all_shares=$((all_shares + ${share[$part]})); done
for part in "${parts[@]}"; do
    shares_so_far=$((shares_so_far + ${share[$part]}))
    deadline=$((unpacked_at + (seconds - unpacked_at) * shares_so_far / all_shares))
    began=$SECONDS longest=$((deadline - SECONDS)) log=$logs/$part.log
    outcome=passed note='' details=()
    say '' "==> $part, for at most $((longest > 0 ? longest : 0)) s"
    run_part "$part"
    rm -f "$output"
    ((!${#details[@]})) || say "${details[@]/#/    }"
    say "$part: $outcome after $((SECONDS - began)) s${note:+; $note}"
    parts_that[$outcome]+=" $part"
done
if [[ -n $filter ]] && ! $any_test_chosen; then
    parts_that[FAILED]+=" (no test ran with '$filter' in its name)"
fi

say ''
for outcome in passed skipped UNFINISHED FAILED; do
    [[ -z ${parts_that[$outcome]} ]] || say "$outcome:${parts_that[$outcome]}"
done
if [[ -n ${parts_that[FAILED]} ]]; then
    verdict=FAILED code=1
elif [[ -n ${parts_that[UNFINISHED]} ]]; then
    verdict=UNFINISHED code=3
elif [[ -z ${parts_that[passed]} ]]; then
    verdict='FAILED, as nothing ran,' code=1
else
    verdict=PASSED code=0
fi
say "$verdict after $SECONDS s$caveat"
echo "The summary and the logs are in $logs"
exit "$code"
