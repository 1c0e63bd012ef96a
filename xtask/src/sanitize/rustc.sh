#!/usr/bin/env bash
# A RUSTC_WRAPPER that adds AddressSanitizer where one of rustc's arguments is the mark.
if [[ " $* " == *" $GRAMLIN_SANITIZE_MARK "* ]]; then
    # Stable Rust ships the runtime, but not the flag. Calls to the checks keep the code small.
    RUSTC_BOOTSTRAP=1 exec "$@" -Zsanitizer=address \
        -Cllvm-args=-asan-instrumentation-with-call-threshold=0
fi
exec "$@"
