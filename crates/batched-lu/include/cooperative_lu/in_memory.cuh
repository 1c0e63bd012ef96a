// The solver for an order known at run time, which works on the matrix where it lies.
#pragma once

#include "operands.cuh"

namespace gramlin::detail {

GRAMLIN_INLINE void prefetch([[maybe_unused]] const void* address) {
#ifdef __CUDA_ARCH__
    asm volatile("prefetch.L1 [%0];" ::"l"(address));
#endif
}

// A thread owns the positions rank, rank + size, ... The first n elements of the workspace hold
// each position's original row, and the next n the vector being solved for.
//
// `Batch` entries of a row are loaded before the first is stored, which the compiler cannot do
// unasked: it must assume that rows overlap. For a matrix in global memory, a substitution can
// ask the cache for the column `LookAhead` steps on.
template <class T, class Team, int Batch = 4, int LookAhead = 0>
class MemorySolver {
  public:
    GRAMLIN_INLINE MemorySolver(int order, const LUConfig<T>& knobs, const Team& group)
        : n(order), config(knobs), team(group) {}

    GRAMLIN_INLINE LUStatus factorize(Matrix<T> s, Strided<int> pivots) {
        const LUStatus status = eliminate(s);
        write_pivots(pivots);
        return status;
    }

    // Leaves the pivots in the workspace. With `Folded`, b becomes L^-1 P b on the way.
    template <bool Folded = false>
    GRAMLIN_INLINE LUStatus eliminate(Matrix<T> s, Strided<T> b = nullptr) {
        factors = s.read_only();
        start();
        for (int i = 0; i < n; ++i) {
            Candidate<T> own;
            GRAMLIN_ROLLED
            for (int r = team.rank; r < n; r += team.size)
                if (r >= i) own.consider(s(stored_row(r), i), r, i);
            const int p = team.choose(own, i, config);
            if (p != i && team.rank == 0) {
                exchange(team.work[i], team.work[p]);
                if (Folded) exchange(b[i], b[p]);
            }
            if (p != i && !is_logical()) {
                GRAMLIN_ROLLED
                for (int j = team.rank; j < n; j += team.size) exchange(s(i, j), s(p, j));
            }
            team.sync();

            const T* pivot = &s(stored_row(i), i);
            const T inverse = reciprocal(*pivot);
            GRAMLIN_ROLLED
            for (int r = team.rank; r < n; r += team.size) {
                if (r <= i) continue;
                T* entry = &s(stored_row(r), i);
                const T multiplier = *entry *= inverse;
                subtract_row({entry, s.column_step}, multiplier, {pivot, s.column_step}, n - i);
                if (Folded) b[r] = subtract_product(b[r], multiplier, b[i]);
            }
        }
        if (config.refuse_noise_pivots) zero_noise_pivots(s);
        return check_diagonal();
    }

    GRAMLIN_INLINE int origin(int position) const {
        return int(team.work[position]);
    }

    GRAMLIN_INLINE void write_pivots(Strided<int> pivots) const {
        GRAMLIN_ROLLED
        for (int r = team.rank; r < n; r += team.size) write_pivot(pivots, r, origin(r), config);
    }

    // Takes over an earlier factorization. Bad pivots give way to the identity.
    GRAMLIN_INLINE LUStatus adopt(Matrix<const T> s, Strided<const int> pivots) {
        factors = s;
        bool found_all = true;
        GRAMLIN_ROLLED
        for (int r = team.rank; r < n; r += team.size) {
            const int found = find_pivot(pivots, n, r);
            found_all &= found >= 0;
            team.work[r] = T(is_logical() ? found : pivots[r]);
        }
        const bool valid = all_agree(team, found_all);
        if (!valid) start();
        team.sync();
        const LUStatus status = check_diagonal();
        return valid ? status : LUStatus{LUStatus::InvalidPivots};
    }

    // Writes x, which may be b. Returns whether this thread's share of it is finite.
    template <class Source>
    GRAMLIN_INLINE bool substitute(const Source& b, Strided<T> x) const {
        GRAMLIN_ROLLED
        for (int r = team.rank; r < n; r += team.size)
            unknown(r) = b[is_transposed() ? r : origin(r)];
        sweep<true>();
        return finish(x);
    }

    // `factorize` and then `substitute` in place, for the ColMajor layout.
    GRAMLIN_INLINE LUStatus solve_folded(Matrix<T> s, Strided<int> pivots, Strided<T> x,
                                         bool& finite) {
        const LUStatus status = eliminate<true>(s, x);
        write_pivots(pivots);
        GRAMLIN_ROLLED
        for (int r = team.rank; r < n; r += team.size) unknown(r) = x[r];
        finite = finish(x);
        return status;
    }

  private:
    GRAMLIN_INLINE bool is_logical() const {
        return config.row_interchange == RowInterchange::Logical;
    }
    GRAMLIN_INLINE bool is_transposed() const {
        return config.layout == Layout::RowMajor;
    }
    GRAMLIN_INLINE int stored_row(int position) const {
        return is_logical() ? origin(position) : position;
    }
    GRAMLIN_INLINE T& unknown(int position) const {
        return team.work[n + position];
    }
    GRAMLIN_INLINE T diagonal(int position) const {
        return factors(stored_row(position), position);
    }

    GRAMLIN_INLINE void start() const {
        GRAMLIN_ROLLED
        for (int r = team.rank; r < n; r += team.size) team.work[r] = T(r);
    }

    GRAMLIN_INLINE static void exchange(T& a, T& b) {
        const T first = a;
        a = b, b = first;
    }

    // Updates the entries 1..length.
    GRAMLIN_INLINE static void subtract_row(Strided<T> row, T multiplier,
                                            Strided<const T> pivot_row, int length) {
        const auto update = [&](int j, int count) {
            T updated[Batch] = {};
            GRAMLIN_UNROLL
            for (int k = 0; k < Batch; ++k) {
                const int from = j + lesser(k, count - 1);
                updated[k] = subtract_product(row[from], multiplier, pivot_row[from]);
            }
            GRAMLIN_UNROLL
            for (int k = 0; k < Batch; ++k)
                if (k < count) row[j + k] = updated[k];
        };
        int j = 1;
        GRAMLIN_ROLLED
        for (; j + Batch <= length; j += Batch) update(j, Batch);
        if (j < length) update(j, length - j);
    }

    GRAMLIN_INLINE void zero_noise_pivots(Matrix<T> s) const {
        team.sync(); // Every thread has read the last pivot.
        GRAMLIN_ROLLED
        for (int r = team.rank; r < n; r += team.size) {
            const int row = stored_row(r);
            Subtracted<T> subtracted;
            GRAMLIN_ROLLED
            for (int j = 0; j < r; ++j) subtracted.add(s(row, j), s(stored_row(j), r));
            if (subtracted.drowns(s(row, r), n)) s(row, r) = 0;
        }
    }

    GRAMLIN_INLINE LUStatus check_diagonal() const {
        int fault = Nowhere;
        GRAMLIN_ROLLED
        for (int r = team.rank; r < n; r += team.size)
            fault = lesser(fault, diagonal_fault(diagonal(r), r, config));
        return status_of(team.least(fault));
    }

    // Solves with one triangle. An unknown is divided by its pivot as its last update is made.
    template <bool Forward>
    GRAMLIN_INLINE void sweep() const {
        const bool divides = Forward == is_transposed();
        const int start = Forward ? 0 : n - 1, step = Forward ? 1 : -1;
        if (divides && start % team.size == team.rank)
            unknown(start) *= reciprocal(diagonal(start));
        for (int done = 1, i = start; done < n; ++done, i += step) {
            team.sync();
            const T known = unknown(i);
            GRAMLIN_ROLLED
            for (int r = team.rank; r < n; r += team.size) {
                if (Forward ? r <= i : r >= i) continue;
                if constexpr (LookAhead > 0) {
                    const int ahead = i + LookAhead * step;
                    if (!is_transposed() && (Forward ? r > ahead : r < ahead))
                        prefetch(&factors(stored_row(r), ahead));
                }
                const bool is_last = divides && r == i + step;
                const T pivot = is_last ? diagonal(r) : 1;
                const T entry =
                    is_transposed() ? factors(stored_row(i), r) : factors(stored_row(r), i);
                const T updated = subtract_product(unknown(r), entry, known);
                unknown(r) = is_last ? updated * reciprocal(pivot) : updated;
            }
        }
        team.sync();
    }

    GRAMLIN_INLINE bool finish(Strided<T> x) const {
        sweep<false>();
        bool finite = true;
        GRAMLIN_ROLLED
        for (int r = team.rank; r < n; r += team.size) {
            finite &= is_finite(unknown(r));
            x[is_transposed() ? origin(r) : r] = unknown(r);
        }
        return finite;
    }

    int n;
    LUConfig<T> config;
    const Team& team;
    Matrix<const T> factors{};
};

} // namespace gramlin::detail
