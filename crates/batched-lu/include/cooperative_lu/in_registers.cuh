// The solver for an order bounded at compile time: moves rows between memory and registers.
#pragma once

#include "operands.cuh"
#include "rows.cuh"

namespace gramlin::detail {

// Slot k of a thread starts with row rank + k size. The order n is N for a thread alone, and at
// most N for a group.
template <class T, int N, int Slots, class Team>
class RegisterSolver {
    using State = Rows<T, N, Slots>;

  public:
    State rows;

    GRAMLIN_INLINE RegisterSolver(int order, const LUConfig<T>& knobs, const Team& group)
        : n(order), config(knobs), team(group) {}

    GRAMLIN_INLINE int first() const {
        return State::IsAlone ? 0 : N - n; // A constant keeps `origin_at` out of local memory.
    }

    GRAMLIN_INLINE void load(Matrix<const T> s) {
        rows.start(team, first());
        // Stepping from column to column is much cheaper than multiplying by a run-time stride.
        std::ptrdiff_t offset = team.rank * s.row_step + (n - 1) * s.column_step;
        GRAMLIN_UNROLL
        for (int j = N - 1; j >= 0; --j, offset -= s.column_step) {
            GRAMLIN_UNROLL
            for (int k = 0; k < Slots; ++k)
                rows.a[k][j] =
                    holds(k) && j >= first() ? s.data[offset + k * team.size * s.row_step] : 0;
        }
    }

    GRAMLIN_INLINE void store(Matrix<T> s, Strided<int> pivots) const {
        GRAMLIN_UNROLL
        for (int k = 0; k < Slots; ++k) {
            if (!holds(k)) continue;
            write_pivot(pivots, place(k), rows.origin[k], config);
            const int row = is_logical() ? rows.origin[k] : place(k);
            GRAMLIN_UNROLL
            for (int j = 0; j < N; ++j)
                if (j >= first()) s(row, j - first()) = rows.a[k][j];
        }
    }

    // Leaves the rows ready for `substitute`.
    GRAMLIN_INLINE LUStatus factorize(Matrix<T> s, Strided<int> pivots) {
        T unused[Slots] = {};
        load(s.read_only());
        const LUStatus status = rows.template eliminate<false>(team, config, first(), unused);
        store(s, pivots);
        if (!is_transposed()) return status;
        team.sync();
        return adopt(s.read_only(), pivots);
    }

    // Loads an earlier factorization, for the RowMajor layout transposed, so that both layouts
    // substitute along a thread's rows. Bad pivots give way to the identity.
    GRAMLIN_INLINE LUStatus adopt(Matrix<const T> s, Strided<const int> pivots) {
        const bool valid = read_pivots(pivots);
        const bool permutes_columns = is_logical() && is_transposed();
        if constexpr (!State::IsAlone) {
            GRAMLIN_UNROLL
            for (int k = 0; k < Slots; ++k)
                if (holds(k)) team.work[index(k)] = T(rows.origin[k]);
            team.sync();
        }
        const Matrix<const T> view =
            is_transposed() ? Matrix<const T>{s.data, s.column_step, s.row_step} : s;
        int row[Slots];
        T diagonal[Slots];
        GRAMLIN_UNROLL
        for (int k = 0; k < Slots; ++k) {
            const int stored = is_logical() ? rows.origin[k] : index(k);
            row[k] = is_transposed() ? index(k) : stored;
            diagonal[k] = holds(k) ? s(stored, index(k)) : 0;
        }
        GRAMLIN_UNROLL
        for (int j = 0; j < N; ++j) {
            int column = j - first();
            if (permutes_columns && column >= 0) column = origin_at(column);
            GRAMLIN_UNROLL
            for (int k = 0; k < Slots; ++k)
                rows.a[k][j] = holds(k) && j >= first() ? view(row[k], column) : 0;
        }
        team.sync();
        rows.invert(diagonal);
        const LUStatus status = rows.check(team, config, first(), diagonal);
        return valid ? status : LUStatus{LUStatus::InvalidPivots};
    }

    template <class Source>
    GRAMLIN_INLINE void gather(const Source& b, T (&y)[Slots]) const {
        GRAMLIN_UNROLL
        for (int k = 0; k < Slots; ++k)
            y[k] = holds(k) ? b[is_transposed() ? place(k) : rows.origin[k]] : 0;
    }

    template <class Source>
    GRAMLIN_INLINE void forward(const Source& b, T (&y)[Slots]) const {
        gather(b, y);
        rows.template sweep<true>(team, first(), is_transposed(), y);
    }

    // Returns whether this thread's share of x is finite.
    GRAMLIN_INLINE bool backward(T (&y)[Slots], Strided<T> x) const {
        rows.template sweep<false>(team, first(), !is_transposed(), y);
        GRAMLIN_UNROLL
        for (int k = 0; k < Slots; ++k)
            if (holds(k)) x[is_transposed() ? rows.origin[k] : place(k)] = y[k];
        return rows.are_finite(y);
    }

    template <class Source>
    GRAMLIN_INLINE bool substitute(const Source& b, Strided<T> x) const {
        T y[Slots];
        forward(b, y);
        return backward(y, x);
    }

    // `factorize` and then `substitute` in place, for the ColMajor layout.
    GRAMLIN_INLINE LUStatus solve_folded(Matrix<T> s, Strided<int> pivots, Strided<T> x,
                                         bool& finite) {
        T y[Slots];
        load(s.read_only());
        gather(x, y);
        const LUStatus status = rows.template eliminate<true>(team, config, first(), y);
        store(s, pivots);
        finite = backward(y, x);
        return status;
    }

  private:
    GRAMLIN_INLINE bool is_logical() const {
        return config.row_interchange == RowInterchange::Logical;
    }
    GRAMLIN_INLINE bool is_transposed() const {
        return config.layout == Layout::RowMajor;
    }
    GRAMLIN_INLINE int index(int slot) const {
        return team.rank + slot * team.size;
    }
    GRAMLIN_INLINE bool holds(int slot) const {
        return index(slot) < n;
    }
    GRAMLIN_INLINE int place(int slot) const {
        return rows.position_of(slot) - first();
    }
    GRAMLIN_INLINE int origin_at(int position) const {
        if constexpr (State::IsAlone)
            return rows.origin[position];
        else
            return int(team.work[position]);
    }

    GRAMLIN_INLINE bool read_pivots(Strided<const int> pivots) {
        rows.start(team, first());
        int origin[Slots] = {};
        bool found_all = true;
        GRAMLIN_UNROLL
        for (int k = 0; k < Slots; ++k) {
            if (!holds(k)) continue;
            const int found = find_pivot(pivots, n, index(k));
            found_all &= found >= 0;
            origin[k] = is_logical() ? found : pivots[index(k)];
        }
        const bool valid = all_agree(team, found_all);
        GRAMLIN_UNROLL
        for (int k = 0; k < Slots; ++k)
            if (valid) rows.origin[k] = origin[k];
        return valid;
    }

    int n;
    LUConfig<T> config;
    const Team& team;
};

} // namespace gramlin::detail
