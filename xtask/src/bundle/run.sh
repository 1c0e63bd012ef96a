#!/usr/bin/env bash
# Checks gramlin on this machine's GPU.
set -uo pipefail
shopt -s nullglob

usage() {
    cat <<'TEXT'
usage: run.sh [--logs FOLDER] [doctor] [tests] [examples] [benches] [-- BENCH ARGUMENTS]

Runs the named parts, or all four. Each program's output also goes to a file in FOLDER
(default: ./logs). Goes on after a failure, and exits with 1 if there was any.
TEXT
}

here=$(cd "$(dirname "$0")" && pwd)
logs=logs
parts=()
while (($#)); do
    case $1 in
        doctor | tests | examples | benches) parts+=("$1") ;;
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

# run PROGRAM.gz [ARGUMENTS]
run() {
    local packed=$1 name=${1#"$here"/}
    name=${name%.gz}
    local copy=$unpacked/${name##*/}
    shift
    echo "==> $name"
    { gzip -dc "$packed" >"$copy" && chmod +x "$copy" && "$copy" "$@"; } 2>&1 |
        tee "$logs/${name//\//-}.log" || failed+=("$name")
}

for part in "${parts[@]}"; do
    if [[ $part == doctor ]]; then
        run "$here/examples/doctor.gz"
        continue
    fi
    programs=("$here/$part"/*)
    ((${#programs[@]})) || failed+=("$part (no programs)")
    for program in "${programs[@]}"; do
        case $part in
            tests) run "$program" --include-ignored --skip reference_data_ ;;
            # Otherwise an example would pass by running on the CPU.
            examples) [[ $program == */doctor.gz ]] || GRAMLIN_DEVICE=gpu run "$program" ;;
            benches) run "$program" "$@" ;;
        esac
    done
done

if ((${#failed[@]})); then
    printf 'FAILED: %s\n' "${failed[@]}" | tee "$logs/summary.log"
    exit 1
fi
echo "PASSED: ${parts[*]}" | tee "$logs/summary.log"
