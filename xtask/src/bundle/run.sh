#!/usr/bin/env bash
# Checks gramlin on this machine's GPU.
set -uo pipefail
shopt -s nullglob

usage() {
    cat <<'TEXT'
usage: run.sh [--logs FOLDER] [PART...] [-- BENCH ARGUMENTS]

  doctor      what this machine has and lacks
  tests       every test, with the full sizes and the routes of older cards
  examples    each example, on the GPU
  benches     the benchmarks
  memcheck    the tests without the full sizes, under that tool of compute-sanitizer
  racecheck   the same

With no part named it runs the first four. Each program's output also goes to a file in FOLDER
(default: ./logs). Goes on after a failure, and exits with 1 if there was any.
TEXT
}

here=$(cd "$(dirname "$0")" && pwd)
logs=logs
parts=()
while (($#)); do
    case $1 in
        doctor | tests | examples | benches | memcheck | racecheck) parts+=("$1") ;;
        --logs) logs=${2:?--logs needs a folder} && shift ;;
        --) shift && break ;;
        -h | --help) usage && exit 0 ;;
        *) usage >&2; exit 2 ;;
    esac
    shift
done
((${#parts[@]})) || parts=(doctor tests examples benches)
mkdir -p "$logs" || exit 1

export GRAMLIN_REQUIRE_GPU=1
failed=()
unpacked=$(mktemp -d) || exit 1
trap 'rm -rf "$unpacked"' EXIT
tar -xJf "$here/programs.tar.xz" -C "$unpacked" || exit 1

# run PROGRAM [ARGUMENTS], under the sanitizer's $tool if that is set
run() {
    local name=${1#"$unpacked"/} launcher=()
    if [[ -n $tool ]]; then
        # Some tests ask for more memory than there is, so a refused call is no finding.
        launcher=(compute-sanitizer --tool "$tool" --error-exitcode 1 --report-api-errors no
            --require-cuda-init no)
        name=$tool/$name
    fi
    echo "==> $name"
    "${launcher[@]}" "$@" 2>&1 | tee "$logs/${name//\//-}.log" || failed+=("$name")
}

run_example() {
    case ${1##*/} in
        doctor) ;;
        ridge)
            awk 'BEGIN { print "y,a,b"; for (i = 0; i < 1000; i++) print i % 7 "," i % 11 "," i % 13 }' \
                >"$unpacked/ridge.csv"
            run "$1" "$unpacked/ridge.csv" --response y
            ;;
        *) run "$1" ;;
    esac
}

for part in "${parts[@]}"; do
    tool='' folder=$part
    [[ $part != *check ]] || tool=$part folder=tests
    if [[ $part == doctor ]]; then
        run "$unpacked/examples/doctor"
        continue
    fi
    programs=("$unpacked/$folder"/*)
    ((${#programs[@]})) || failed+=("$part (no programs)")
    for program in "${programs[@]}"; do
        case $part in
            tests) run "$program" --include-ignored --skip reference_data_ ;;
            *check) run "$program" ;;
            # Otherwise an example would pass by running on the CPU.
            examples) GRAMLIN_DEVICE=gpu run_example "$program" ;;
            benches) run "$program" "$@" ;;
        esac
    done
done

if ((${#failed[@]})); then
    printf 'FAILED: %s\n' "${failed[@]}" | tee "$logs/summary.log"
    exit 1
fi
echo "PASSED: ${parts[*]}" | tee "$logs/summary.log"
